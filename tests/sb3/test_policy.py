"""`UnityPolicy` and `RecurrentUnityPolicy`, on small envs in memory."""

import copy
import math
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3 import A2C, PPO, SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor
from torch.distributions import Categorical, Normal

from unity_gym._spaces import ActionFormat
from unity_gym._specs import ActionSpec
from unity_gym.sb3 import RecurrentUnityPolicy, UnityPolicy, VecMaskObservation
from unity_gym.sb3._backend.unity_policy import unity_policy_for

HYBRID = ActionSpec(2, (3, 2))
SPECS = [HYBRID, ActionSpec(3, ()), *(ActionSpec(0, each) for each in [(4,), (3, 3), (2, 4, 1)])]


def floats(*shape):
    return spaces.Box(-1, 1, shape, np.float32)


CAMERA = spaces.Box(0, 255, (36, 40, 3), np.uint8)
SENSORS = {
    "camera": CAMERA,
    "large grid": floats(20, 24, 5),
    "small grid": floats(5, 5, 2),
    "entities": floats(4, 3),
    "state": spaces.Discrete(5),
    "states": spaces.MultiDiscrete([3, 3]),
    "Empty.Sensor": floats(0),
}


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


class RandomMasks(gymnasium.Env):
    """Gives random observations and masks, and fails at a forbidden choice."""

    def __init__(self, spec, observation_space):
        self.format = ActionFormat(spec, hybrid_as_box=True)
        self.observation_space, self.action_space = observation_space, self.format.space

    def action_masks(self):
        return self.mask

    def observe(self):
        self.mask = self.np_random.random(sum(self.format.spec.branches)) < 0.5
        for branch in self.format.spec.branch_slices:
            self.mask[self.np_random.integers(branch.start, branch.stop)] = True
        return self.observation_space.sample()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        choices = self.format.from_single(action).discrete[0]
        for branch, choice in zip(self.format.spec.branch_slices, choices, strict=True):
            assert self.mask[branch][choice]
        ending = self.np_random.random()
        return self.observe(), ending, ending < 0.1, ending > 0.9, {}


class Cue(gymnasium.Env):
    """Pays for two actions that repeat a cue, which was last seen `delay` steps before."""

    observation_space, action_space = floats(2), floats(4)

    def __init__(self, delay):
        self.delay = delay

    def action_masks(self):
        return np.array([True, True, False])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.left = self.np_random.choice([-1, 1]), self.delay
        return np.array([self.cue, 0], np.float32), {}

    def step(self, action):
        self.left -= 1
        is_right = action[1:].argmax() == (self.cue > 0)
        reward = (is_right + 1 - abs(action[0] - self.cue / 2)) * (self.left < 0)
        return np.array([0, self.left == 0], np.float32), float(reward), self.left < 0, False, {}


def model_of(algorithm, spec=HYBRID, sensors=None, **policy_kwargs):
    sensors = floats(3) if sensors is None else sensors
    env = DummyVecEnv([lambda: RandomMasks(spec, sensors)] * 2)
    if spec.branches:
        env.reset()
        env = VecMaskObservation(env)
    options = {} if algorithm is A2C else {"batch_size": 16, "n_epochs": 1}
    options["policy_kwargs"] = {"branches": spec.branches, **policy_kwargs}
    return algorithm(unity_policy_for(algorithm), env, n_steps=16, seed=0, **options)


def is_finite(policy):
    return all(each.isfinite().all() for each in policy.parameters())


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_log_probabilities_and_entropy_are_those_of_torch(spec):
    model = model_of(PPO, spec)
    policy, env = model.policy, model.get_env()
    for parameter in policy.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    for _ in range(10):
        seen, _ = policy.obs_to_tensor(env.reset())
        actions, values, log_probs = policy(seen)
        latent = policy.mlp_extractor.forward_actor(policy.extract_features(seen))
        mean, scores = policy.action_net(latent).tensor_split([spec.continuous], 1)
        expected = entropy = torch.zeros(2)
        if spec.continuous:
            gaussian = Normal(mean, policy.log_std.exp())
            expected = gaussian.log_prob(3 * actions[:, : spec.continuous]).sum(1)
            entropy = gaussian.entropy().mean(1)
        choices = ActionFormat(spec, hybrid_as_box=True).from_batch(actions.detach(), 2).discrete
        for branch, chosen in zip(spec.branch_slices, torch.tensor(choices.T), strict=True):
            masked = scores.masked_fill(seen["action_mask"] == 0, -math.inf)
            categorical = Categorical(logits=masked[:, branch])
            expected = expected + categorical.log_prob(chosen)
            entropy = entropy + categorical.entropy()
        torch.testing.assert_close(log_probs, expected)
        evaluated = policy.evaluate_actions(seen, actions.float())
        torch.testing.assert_close(evaluated, (values, expected, entropy))
        torch.testing.assert_close(policy.predict_values(seen), values)


@pytest.mark.parametrize("algorithm", [PPO, RecurrentPPO])
def test_first_weights_have_the_scales_of_unitys_trainer(algorithm):
    policy = model_of(algorithm, net_arch=[400, 900], ortho_init=False).policy
    networks, scores = policy.mlp_extractor, policy.action_net.weight[HYBRID.continuous :]
    for weight, deviation in [
        (networks.policy_net[2].weight, 1 / 20),
        (networks.value_net[2].weight, 1 / 20),
        (policy.action_net.weight[: HYBRID.continuous], 0.2 / 30),
        (scores, 0.1 / 30),
        (policy.value_net.weight, math.sqrt(2 / 901)),
    ]:
        assert weight.std().item() == pytest.approx(deviation, rel=0.1)
    assert not any(layer.bias.any() for layer in (networks.policy_net[0], policy.action_net))


def test_samples_follow_the_distribution():
    policy = model_of(PPO).policy
    policy.action_net.weight.data.zero_()
    policy.action_net.bias.data = torch.tensor([1.5, -6, 0, 9, math.log(3), 0, 0])
    policy.log_std.data = torch.tensor([0.0, -1])
    mask = torch.tensor([1.0, 0, 1, 1, 1]).repeat(8000, 1)
    seen = {"observation": torch.zeros(8000, 3), "action_mask": mask}
    actions = policy(seen)[0].detach().numpy()
    assert actions.mean(0) == pytest.approx([0.5, -2, 0.25, 0, 0.75, 0.5, 0.5], abs=0.02)
    assert actions[:, :2].std(0) == pytest.approx([1 / 3, 1 / 3 / math.e], rel=0.05)
    best, _ = policy.predict({key: part[0].numpy() for key, part in seen.items()}, None, None, True)
    assert best.tolist() == [0.5, -1, 0, 0, 1, 1, 0]


@pytest.mark.parametrize("spec", SPECS, ids=str)
@pytest.mark.parametrize("algorithm", [PPO, A2C, RecurrentPPO])
def test_masks_hold_in_training_and_in_predict(algorithm, spec):
    model = model_of(algorithm, spec).learn(64)  # the env checks each choice
    env = model.get_env()
    seen = env.reset()
    for step in range(20):
        actions, _ = model.predict(seen, deterministic=step % 2 == 0)
        assert all(action in env.action_space for action in actions)
        seen = env.step(actions)[0]
    assert is_finite(model.policy)


@pytest.mark.parametrize("spec", [HYBRID, ActionSpec(0, ()), ActionSpec(2, ())], ids=str)
@pytest.mark.parametrize("name", [*SENSORS, "all"])
@pytest.mark.parametrize("algorithm", [PPO, RecurrentPPO])
def test_any_sensors(algorithm, name, spec):
    sensors = SENSORS.get(name, spaces.Dict(SENSORS))
    model = model_of(algorithm, spec, sensors).learn(32)
    assert is_finite(model.policy)
    cnns = sum(isinstance(layer, torch.nn.Conv2d) for layer in model.policy.modules()) / 2
    assert cnns == {"camera": 1, "large grid": 1, "all": 2}.get(name, 0)
    assert model.predict(model.observation_space.sample())[0] in model.action_space
    assert len(model.predict(model.get_env().reset())[0]) == 2


@pytest.mark.parametrize("options", [{}, {"features_extractor_class": FlattenExtractor}])
def test_the_networks_do_not_see_the_mask(options):
    policy = model_of(PPO, **options).policy
    seen = {"observation": torch.ones(2, 3), "action_mask": torch.eye(2, 5)}
    assert policy.extract_features(seen).tolist() == [[1, 1, 1]] * 2


@pytest.mark.parametrize("spec", [HYBRID, ActionSpec(0, (2, 4))], ids=str)
def test_a_branch_with_no_allowed_choice_is_uniform(spec):
    policy = model_of(PPO, spec).policy
    seen = {"observation": torch.ones(50, 3), "action_mask": torch.zeros(50, sum(spec.branches))}
    actions = policy(seen)[0].detach()
    ActionFormat(spec, hybrid_as_box=True).from_batch(actions, 50)  # which checks their range
    _, log_probs, entropy = policy.evaluate_actions(seen, torch.zeros_like(actions))
    (log_probs.exp() + entropy).sum().backward()
    assert all(each.grad.isfinite().all() for each in policy.action_net.parameters())
    gaussian = Normal(0, 1).entropy().item() if spec.continuous else 0
    assert entropy.tolist() == pytest.approx([gaussian + math.log(math.prod(spec.branches))] * 50)


@pytest.mark.parametrize(("later_start", "calls"), [(0, 1), (1, 4)])
def test_sequences_give_what_the_stock_code_gives(later_start, calls):
    lstm, made = torch.nn.LSTM(5, 6, num_layers=2), []
    starts = torch.tensor([[1, 0, 0, 0], [1e-30, 0, later_start, 0], [0, 0, 0, 0]]).flatten()
    arguments = torch.randn(12, 5), (torch.randn(2, 3, 6), torch.randn(2, 3, 6)), starts, lstm
    expected = RecurrentActorCriticPolicy._process_sequence(*arguments)
    lstm.register_forward_hook(lambda *_: made.append(1))
    torch.testing.assert_close(RecurrentUnityPolicy._process_sequence(*arguments), expected)
    assert len(made) == calls


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [(PPO, {"share_features_extractor": False}), (RecurrentPPO, {"n_lstm_layers": 2})],
)
def test_saving_loading_and_copying(algorithm, options, tmp_path):
    model = model_of(algorithm, sensors=CAMERA, **options).learn(32)
    model.save(tmp_path / "model.zip")
    model.policy.save(tmp_path / "policy.pt")
    assert b"unity_gym.sb3._" not in (tmp_path / "policy.pt").read_bytes()
    assert type(model.policy).__module__ == "unity_gym.sb3"
    loaded = algorithm.load(tmp_path / "model.zip", model.get_env())
    seen = model.get_env().reset()
    expected = model.predict(seen, deterministic=True)[0]
    for other in loaded, model.policy.load(tmp_path / "policy.pt"), copy.deepcopy(model.policy):
        np.testing.assert_array_equal(other.predict(seen, deterministic=True)[0], expected)
    assert not torch.equal(loaded.learn(32).policy.log_std, model.policy.log_std)


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "delay"), [(PPO, 0), (RecurrentPPO, 2)])
def test_it_learns(algorithm, delay):
    env = VecMaskObservation(VecMonitor(DummyVecEnv([lambda: Cue(delay)] * 8)))
    options = {"n_steps": 32, "batch_size": 128, "n_epochs": 4, "learning_rate": 3e-3, "seed": 0}
    model = algorithm(unity_policy_for(algorithm), env, policy_kwargs={"branches": [3]}, **options)
    # Without the cue, the best mean is 1.
    assert evaluate_policy(model.learn(6000), env, 40)[0] > 1.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"branches": ()}, "For hybrid actions, give their sizes"),
        ({"branches": (4, 3)}, "does not fit"),
        ({"branches": (5, 0)}, "does not fit"),
        ({"branches": (3, 2), "use_sde": True}, "Leave use_sde out"),
    ],
)
def test_bad_arguments(options, message):
    seen = spaces.Dict(observation=floats(3), action_mask=floats(5))
    with pytest.raises(ValueError, match=message):
        UnityPolicy(seen, floats(7), lambda _: 0.1, **options)


@pytest.mark.parametrize("seen", [np.zeros(3), {"observation": np.zeros(3)}])
def test_an_observation_without_its_mask_is_refused(seen):
    with pytest.raises(ValueError, match="VecMaskObservation"):
        model_of(PPO).predict(seen)


@pytest.mark.parametrize("algorithm", [SAC, MaskablePPO])
def test_other_algorithms_are_refused(algorithm):
    with pytest.raises(ValueError, match=f"not {algorithm.__name__}"):
        unity_policy_for(algorithm)


@pytest.mark.slow
def test_only_the_recurrent_policy_needs_sb3_contrib():
    script = (
        "import sys; sys.modules['sb3_contrib'] = None; import unity_gym.sb3 as sb3;"
        "print(sb3.UnityPolicy.__name__); sb3.RecurrentUnityPolicy"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "UnityPolicy"
    assert "sb3_contrib" in done.stderr.splitlines()[-1]

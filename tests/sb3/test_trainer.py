"""The trainer's algorithms, arguments, callbacks, log and files."""

import itertools
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common import callbacks
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import configure
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise

from tests.connection.protocol.handshake import noise, png
from tests.sb3.training import TINY, Rollouts, log_of
from tests.scripted import Tick, asks, ends, floats
from unity_gym import UnityAsyncEnv, UnityVectorEnv
from unity_gym._envs.interface import EnvInterface, random_chooser
from unity_gym.demos import Recorder
from unity_gym.errors import UnityWarning
from unity_gym.sb3 import Trainer, UnityVecEnv
from unity_gym.side_channels._stats import STATS_ID


class OwnBuffer(RolloutBuffer):
    def add(self, *step):
        super().add(*step)


SHORT = {"n_steps": 16, "batch_size": 8, "n_epochs": 1}
REPLAY = {"learning_starts": 8, "batch_size": 4, "buffer_size": 64, "train_freq": 4}
CHOICES = {"continuous": 0, "branches": (3, 2)}
SENSORS = {
    "vector": lambda count: [floats([count % 7, 100])],
    "several": lambda count: [floats([count % 7], "a"), floats([[1, 2]], "b")],
    "camera": lambda count: [png(noise(36, 40, 3), shape=(3, 36, 40)), floats([count % 7], "v")],
}


def scene(sensors="vector", **more):
    """Three agents with different periods, of which the first has episodes of five decisions."""

    def ticks():
        for count in itertools.count():
            sees = SENSORS[sensors](count)
            deciding = [asks(n, sees, 1, **more) for n in range(3) if count % (n + 1) == 0]
            yield [ends(0, sees, 1), *deciding] if count and count % 5 == 0 else deciding

    return ticks


@pytest.fixture
def trainer(scripted):
    def make(ticks=None, players=1, actions=None, **options):
        make.script = scripted(ticks or scene(), **actions or {})
        return Trainer(UnityAsyncEnv("builtin:scene", players, **options))

    return make


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach().clone()


@pytest.mark.parametrize(
    ("algorithm", "policy", "sensors", "actions", "arguments"),
    [
        (PPO, "MlpPolicy", "several", {"branches": (3, 2)}, SHORT),
        (PPO, "MultiInputPolicy", "several", {}, {**SHORT, "use_sde": True, "sde_sample_freq": 4}),
        (PPO, "UnityPolicy", "camera", {"branches": (3, 2)}, SHORT),
        (A2C, "MultiInputPolicy", "camera", CHOICES, {}),
        (MaskablePPO, "MlpPolicy", "vector", CHOICES, SHORT),
        (RecurrentPPO, "MultiInputLstmPolicy", "several", CHOICES, SHORT),
        (RecurrentPPO, "UnityPolicy", "several", {"branches": (3, 2)}, SHORT),
        (SAC, "MultiInputPolicy", "camera", {}, REPLAY),
        (SAC, "MlpPolicy", "vector", {"branches": (2,)}, {**REPLAY, "use_sde": True}),
        (TD3, "MlpPolicy", "vector", {}, {**REPLAY, "train_freq": (1, "episode")}),
        (DQN, "MlpPolicy", "several", CHOICES, REPLAY),
    ],
)
def test_each_algorithm_trains_is_saved_and_goes_on(
    trainer, tmp_path, algorithm, policy, sensors, actions, arguments
):
    first = trainer(scene(sensors), 2, actions, min_players=1)
    model = first.add(algorithm, policy, normalize={"norm_reward": True}, **TINY, **arguments)
    untrained = weights(model)
    first.learn(48)
    assert (type(model), 48 <= model.num_timesteps <= 50) == (algorithm, True)
    assert weights(model).isfinite().all()
    assert not weights(model).equal(untrained)
    model.save(tmp_path / "model")
    algorithm.load(tmp_path / "model").save(tmp_path / "model")

    second = trainer(scene(sensors), 1, actions)
    loaded = second.add(algorithm.load(tmp_path / "model"))
    second.env.async_reset()
    batch = second.env.recv()["Agent"]
    np.testing.assert_equal(second.policy()(batch), first.policy()(batch))
    second.learn(32)
    assert 80 <= loaded.num_timesteps <= 85
    assert not weights(loaded).equal(weights(model))


def test_the_normalizer_sees_each_decision_once_and_leaves_images_alone(trainer):
    own = trainer(scene("camera"))
    model = own.add(SAC, "MultiInputPolicy", normalize=True, **TINY, **REPLAY)
    own.learn(30)
    statistics = model.get_vec_normalize_env().obs_rms
    decisions = sum(len(reply.actions["Agent?team=0"]) for reply in trainer.script.replies)
    assert list(statistics) == ["v"]
    assert decisions < statistics["v"].count <= decisions + 3.01
    assert model.replay_buffer.observations["v"].max() == 6  # stored as they came
    assert model.observation_space["camera"] == spaces.Box(0, 255, (3, 36, 40), np.uint8)


@pytest.mark.slow
def test_an_archive_with_a_stock_policy_loads_without_unity_gym(trainer, tmp_path):
    own = trainer()
    model = own.add(PPO, "MlpPolicy", normalize=True, **SHORT)
    own.learn(16)
    model.save(tmp_path / "model")
    program = "import sys; sys.modules['unity_gym'] = None; from stable_baselines3 import PPO; "
    program += "print(PPO.load(sys.argv[1]).unity_normalizer['obs_rms'].mean[1].round())"
    command = [sys.executable, "-W", "error::UserWarning", "-c", program, tmp_path / "model.zip"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "100.0\n"


@pytest.mark.parametrize(("algorithm", "arguments"), [(PPO, SHORT), (SAC, REPLAY)])
def test_a_model_from_a_vec_env_goes_on(trainer, scripted, algorithm, arguments):
    scripted(itertools.repeat([asks(0, SENSORS["vector"](0)), asks(1, SENSORS["vector"](1))]))
    model = algorithm("MlpPolicy", UnityVecEnv("scene"), **arguments).learn(32)
    learnt, own = weights(model), trainer()
    assert own.add(model) is model
    assert weights(model).equal(learnt)
    own.learn(32)
    assert (model.num_timesteps, model.n_envs) == (64, 1)


def test_off_policy_schedules_count_the_decisions_of_all_agents(trainer):
    own = trainer(players=2)
    noise = OrnsteinUhlenbeckActionNoise(np.zeros(1), np.ones(1))
    model = own.add(TD3, "MlpPolicy", action_noise=noise, gradient_steps=2, **TINY, **REPLAY)
    own.learn(40)
    assert (model.num_timesteps, model._n_updates) == (40, 2 * (40 - 8) // 4)


@pytest.mark.parametrize(
    ("algorithm", "policy"), [(MaskablePPO, "MlpPolicy"), (PPO, "UnityPolicy")]
)
@pytest.mark.filterwarnings("error")
def test_a_policy_with_masks_never_takes_a_masked_action(trainer, algorithm, policy):
    own = trainer(scene(forbidden=(1, 0, 1, 0, 1)), actions=CHOICES)
    own.add(algorithm, policy, **SHORT)
    own.learn(32)
    assert {tuple(action) for sent in trainer.script.sent() for action in sent} == {(1, 0)}


def test_a_policy_that_ignores_masks_gets_one_warning(trainer):
    own = trainer(scene(forbidden=(1, 0, 0, 0, 0)), actions=CHOICES)
    own.add(PPO, "MlpPolicy", **SHORT)
    with pytest.warns(UnityWarning, match='ignores masks.*"UnityPolicy"') as caught:
        own.learn(32)
    assert len(caught) == 1


def test_a_minibatch_of_one_is_avoided(trainer):
    own = trainer(actions=CHOICES)
    with pytest.warns(UnityWarning, match="minibatch"):
        model = own.add(MaskablePPO, "MlpPolicy", n_steps=17, batch_size=8)
    own.learn(32)
    assert weights(model).isfinite().all()


def test_checkpoints_and_stopping(trainer, tmp_path):
    own = trainer(players=2)
    model = own.add(PPO, "MlpPolicy", normalize=True, **SHORT)
    checkpoints = callbacks.CheckpointCallback(10, tmp_path, "m", save_vecnormalize=True)
    own.learn(10**6, [checkpoints, callbacks.StopTrainingOnMaxEpisodes(3)])
    assert len(model.ep_info_buffer) == 3
    assert [(episode["r"], episode["l"]) for episode in model.ep_info_buffer] == [(5, 5)] * 3
    saved = {int(path.name.split("_")[1]) for path in tmp_path.glob("*.zip")}
    assert saved == set(range(10, model.num_timesteps + 1, 10))
    assert (tmp_path / "m_vecnormalize_10_steps.pkl").exists()


def test_an_update_that_a_callback_put_off_is_made_by_the_next_learn(trainer):
    own = trainer()
    model = own.add(PPO, "MlpPolicy", **SHORT)
    own.learn(32, lambda names, _: names["self"].num_timesteps < 16)
    assert (model.num_timesteps, model._n_updates) == (16, 0)
    own.learn(16)
    assert (model.num_timesteps, model._n_updates) == (32, 2)


@pytest.mark.filterwarnings("ignore:Training and eval env")
def test_evaluation_stops_at_a_reward(trainer, scripted, tmp_path):
    own, sees = trainer(), SENSORS["vector"](0)
    model = own.add(PPO, "MlpPolicy", **SHORT)
    scripted(itertools.repeat([ends(0, sees, 3), asks(0, sees)]))
    stop = callbacks.StopTrainingOnRewardThreshold(2)
    evaluation = callbacks.EvalCallback(
        UnityVecEnv("scene"), stop, eval_freq=20, best_model_save_path=tmp_path, verbose=0
    )
    own.learn(1000, evaluation)
    assert (model.num_timesteps, evaluation.best_mean_reward) == (20, 3)
    assert (tmp_path / "best_model.zip").exists()


def test_a_second_learn_goes_on_without_a_reset_unless_the_env_was_used(trainer):
    own = trainer()
    own.add(PPO, "MlpPolicy", **SHORT)
    own.learn(16)
    own.learn(16)
    assert "reset" not in trainer.script.sent()
    own.env.send(EnvInterface(own.env).choose_actions(random_chooser(0)))
    own.env.recv()
    own.learn(16, rollouts := Rollouts())
    assert (trainer.script.sent().count("reset"), len(rollouts.buffers)) == (1, 1)


def test_learning_goes_on_after_ctrl_c(trainer):
    def interrupt(*_):
        raise KeyboardInterrupt

    own = trainer()
    model = own.add(PPO, "MlpPolicy", **SHORT)
    with pytest.raises(KeyboardInterrupt):
        own.learn(16, interrupt)
    own.learn(20)
    assert model.num_timesteps == 32


def two_behaviors():
    return itertools.chain([[asks(0)]], itertools.repeat([asks(0), asks(1, key="Late?team=0")]))


def test_a_late_behavior_is_waited_for_and_each_model_gets_its_own_steps_and_callback(trainer):
    own = trainer(two_behaviors())
    late = own.add(SAC, "MlpPolicy", behavior="Late", **TINY, **REPLAY)
    early = own.add(PPO, "MlpPolicy", behavior="Agent", **SHORT)
    own.learn({"Agent": 16, "Late": 40}, {"Agent": (rollouts := Rollouts())})
    assert (late.num_timesteps, early.num_timesteps, len(rollouts.buffers)) == (40, 39, 2)
    with pytest.warns(UnityWarning, match="only the model of 'Late'"):
        own.learn(1, lambda *_: True)


def test_a_behavior_with_no_model_needs_a_policy(trainer):
    own = trainer(two_behaviors())
    own.add(PPO, "MlpPolicy", **SHORT)
    with pytest.raises(ValueError, match=r"'Late'.*policies=\{'Late': function\}"):
        own.learn(16)
    own = trainer(two_behaviors(), policies={"Late": lambda batch: [[7]] * len(batch)})
    own.add(PPO, "MlpPolicy", **SHORT)
    own.learn(16)
    assert trainer.script.sent("Late?team=0")[1:] == [[[7]]] * 15


def test_a_recorder_around_the_env_leaves_out_the_behavior_that_a_policy_plays(trainer):
    env = trainer(two_behaviors(), policies={"Late": lambda batch: [[7]] * len(batch)}).env
    own = Trainer(recorder := Recorder(env))
    own.add(PPO, "MlpPolicy", **SHORT)
    own.learn(16)
    assert list(recorder.demos) == ["Agent"]
    assert sum(map(len, recorder.demo.episodes)) == 16


@pytest.mark.parametrize(
    ("call", "error", "complaint"),
    [
        (lambda t: t.learn(1), ValueError, "Add a model first"),
        (lambda t: t.add(PPO), TypeError, "needs a policy"),
        (lambda t: t.add("PPO", "MlpPolicy"), TypeError, "an algorithm such as PPO"),
        (lambda t: t.add(DQN, "MlpPolicy"), ValueError, "DQN cannot train 'Agent'"),
        (lambda t: t.add(SAC, "UnityPolicy"), ValueError, "UnityPolicy"),
        (
            lambda t: t.add(SAC, "MlpPolicy", n_steps=3, buffer_size=9),
            ValueError,
            "share one buffer",
        ),
        (
            lambda t: t.add(PPO, "MlpPolicy", rollout_buffer_class=OwnBuffer),
            ValueError,
            r"OwnBuffer has an add\(\) of its own",
        ),
        (lambda t: t.add(PPO, "MultiInputPolicy"), ValueError, "has one observation"),
        (lambda t: t.add(PPO, "MlpPolicy", behavior="Agnet"), ValueError, r"are \['Agent'\]"),
        (lambda t: t.add(PPO, "MlpPolicy", self_play=True), TypeError, "SelfPlay"),
        (lambda t: [t.add(PPO, "MlpPolicy") for _ in range(2)], ValueError, "a model already"),
        (lambda t: t.add(PPO("MlpPolicy", "Pendulum-v1")), ValueError, "does not fit 'Agent'"),
        (lambda t: t.add(PPO, "MlpPolicy").learn(1), ValueError, r"trainer.learn\(\)"),
        (lambda t: t.add(PPO, "MlpPolicy") and t.learn({"Agnet": 1}), ValueError, "'Agnet'"),
        (lambda t: Trainer(UnityVectorEnv("scene", idle="repeat")), TypeError, "UnityAsyncEnv"),
    ],
)
def test_a_mistake_is_explained(trainer, call, error, complaint):
    with pytest.raises(error, match=complaint):
        call(trainer())


def statistic(key, value, method):
    return STATS_ID, struct.pack(f"<i{len(key)}sfi", len(key), key.encode(), value, method)


def with_statistics(names):
    for count in itertools.count(1):
        yield Tick([asks(0)], [statistic(name, count, method) for name, method in names.items()])


def test_the_games_statistics_are_logged_over_all_players_as_the_game_asked(trainer):
    methods = {"Game/mean": 0, "Game/last": 1, "Game/sum": 2, "Game/spread": 3}
    own = trainer(lambda: with_statistics(methods), 2)
    entries = log_of(own.add(PPO, "MlpPolicy", n_steps=8, batch_size=8))
    own.learn(16, log_interval=8)
    last = entries[-1]
    assert [last[name] for name in (*methods, "step")] == [7.5, 9, 60, 7.5, 16]
    assert sorted(last["Game/spread_hist"]) == [6, 6, 7, 7, 8, 8, 9, 9]
    assert own.env.pop_stats()["Game/sum"] == list(range(1, 10)) * 2


def test_any_name_from_the_game_stays_text_in_every_output(trainer, tmp_path, capsys):
    names = {"x" * 50 + "1": 0, "x" * 50 + "2": 3, "red\x1b[31m\n": 0, "[bold]": 0}
    own = trainer(lambda: with_statistics(names))
    model = own.add(PPO, "MlpPolicy", **SHORT)
    model.set_logger(configure(str(tmp_path), ["stdout", "csv", "json"]))
    own.learn(16, progress_bar=True)
    shown = "".join(capsys.readouterr())  # the bar is on stderr
    assert (r"red\x1b[31m\n" in shown, "\x1b[31m" in shown, "16/16" in shown) == (True, False, True)
    assert "x" * 50 + "2" in (tmp_path / "progress.csv").read_text()


@pytest.mark.parametrize(
    ("algorithm", "actions", "arguments"),
    [(PPO, {}, SHORT), (SAC, {}, REPLAY), (DQN, CHOICES, REPLAY)],
)
def test_a_saved_trainer_goes_on_with_all_that_it_had(
    trainer, tmp_path, algorithm, actions, arguments
):
    def made(**changes):
        own = trainer(actions=actions)
        return own, own.add(
            algorithm, "MlpPolicy", normalize=True, **{**TINY, **arguments, **changes}
        )

    (first, model), (second, resumed) = made(), made(seed=1)
    first.learn(80)
    first.save(tmp_path / "run.pt")
    second.load(tmp_path / "run.pt")
    torch.testing.assert_close(
        *({k: v.get("state", v) for k, v in m.get_parameters().items()} for m in (model, resumed))
    )
    np.testing.assert_equal(*(vars(m.get_vec_normalize_env().obs_rms) for m in (model, resumed)))
    for name in (
        "num_timesteps",
        "_n_updates",
        "ep_info_buffer",
        "log_ent_coef",
        "exploration_rate",
    ):
        assert getattr(resumed, name, None) == getattr(model, name, None)
    if algorithm is not PPO:
        kept = (sorted(m.replay_buffer.observations.ravel()) for m in (model, resumed))
        assert (next(kept), resumed.replay_buffer.size()) == (next(kept), 64)
    second.learn(16)
    assert resumed.num_timesteps == 96
    with pytest.raises(ValueError, match="other network sizes"):
        made(policy_kwargs={"net_arch": [4]})[0].load(tmp_path / "run.pt")


def test_load_names_a_file_that_does_not_fit(trainer, tmp_path):
    own = trainer()
    own.add(PPO, "MlpPolicy").save(tmp_path / "model.zip")
    own.save(tmp_path / "run.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "run.pt").read_bytes()[:5000])
    for name in ("model.zip", "cut.pt"):
        with pytest.raises(ValueError, match=r"not written by Trainer\.save, or is damaged"):
            own.load(tmp_path / name)
    other = trainer(scene("several"))
    with pytest.raises(ValueError, match="Add the same ones"):
        other.load(tmp_path / "run.pt")
    other.add(PPO, "MlpPolicy")
    with pytest.raises(
        ValueError, match=r"sensors or actions have changed, from \(2,\).* to \(3,\)"
    ):
        other.load(tmp_path / "run.pt")


def test_the_vec_env_warns_once_when_it_first_hands_out_filler(scripted):
    scripted([[asks(0), asks(1)]] * 2 + [[asks(0)]] * 2)
    env = UnityVecEnv("scene", expected_agents=2, idle="repeat")
    env.reset()
    env.step(np.zeros((2, 1)))
    with pytest.warns(UnityWarning, match=r"sb3\.Trainer") as caught:
        for _ in range(2):
            env.step(np.zeros((2, 1)))
    assert len(caught) == 1

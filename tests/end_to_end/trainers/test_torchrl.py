"""TorchRL's GymWrapper and PettingZooWrapper, alone and through `wrap`."""

import pytest

pytest.importorskip("torchrl", reason="needs the trainers extra")

import torch
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper, PettingZooWrapper, check_env_specs

from tests.end_to_end.trainers.scenes import counting
from tests.scripted import asks, ends
from unity_gym import UnityAECEnv, UnityEnv, UnityParallelEnv, UnityVectorEnv
from unity_gym.errors import SceneError
from unity_gym.torchrl import wrap

pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested using")
BOTH = pytest.mark.parametrize("kind", [UnityParallelEnv, UnityAECEnv])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_collector_of_one_agent_keeps_episodes_apart(scripted):
    scripted(counting(2))
    with UnityEnv("scene") as scene:
        env = GymWrapper(scene)
        check_env_specs(env)
        env.set_seed(0)
        (rollout,) = Collector(env, env.rand_action, frames_per_batch=4, total_frames=4)
    assert rollout["observation"].ravel().tolist() == [0, 1, 10, 11]
    assert rollout["next", "observation"].ravel().tolist() == [1, 2, 11, 12]
    assert rollout["next", "terminated"].ravel().tolist() == [False, True] * 2


def test_one_agents_mask_reaches_the_action_spec(scripted):
    script = scripted(
        [[asks(0, forbidden=(0, 1, 0))], [asks(0, forbidden=(1, 0, 0))]] * 30,
        continuous=0,
        branches=(3,),
    )
    with UnityEnv("scene") as scene:
        wrap(scene).rollout(40)
    choices = [sent[0][0] for sent in script.sent()]
    assert (set(choices[::2]), set(choices[1::2])) == ({0, 2}, {1, 2})


def test_a_rollout_of_rows_has_final_observations_and_never_resets_the_scene(scripted):
    script = scripted(counting(2, 3))
    with UnityVectorEnv("scene", expected_agents=2) as rows:
        rollout = GymWrapper(rows).rollout(4, break_when_any_done=False)
    assert rollout["observation"][..., 0].tolist() == [[0, 1, 10, 11], [0, 1, 2, 10]]
    assert rollout["next", "observation"][..., 0].tolist() == [[1, 2, 11, 12], [1, 2, 3, 11]]
    assert rollout["next", "terminated"][..., 0].tolist() == [[0, 1, 0, 1], [0, 0, 0, 0]]
    assert rollout["next", "truncated"][..., 0].tolist() == [[0, 0, 0, 0], [0, 0, 1, 0]]
    assert "reset" not in script.sent()[-4:]


def test_rows_with_several_sensors_keep_final_observations_once_flattened():
    options = {"sensors": ["runners", "score"], "flatten_observations": True, "seed": 0}
    with UnityVectorEnv("builtin:teams", **options) as rows:
        last = GymWrapper(rows).rollout(50)[:, -1]
    assert last["next", "truncated"].all()
    moved = last["next", "observation"] - last["observation"]
    assert moved.abs().max() == pytest.approx(1 / 3)  # one cell


def test_torchrl_can_tell_next_step_mode_which_it_would_misread(scripted):
    scripted(counting(2, 3))
    with (
        UnityVectorEnv("scene", autoreset_mode="NextStep") as rows,
        pytest.raises(RuntimeError, match="must be one of SAME_STEP"),
    ):
        GymWrapper(rows)


def test_teams_are_groups_with_every_sensor_and_masks():
    with UnityParallelEnv("builtin:teams", seed=0) as scene:
        env = PettingZooWrapper(scene, use_mask=True, done_on_any=False)
        check_env_specs(env)
        rollout = env.rollout(100)
    assert list(env.group_map) == ["Teams_team0", "Teams_team1"]
    assert rollout["next", "truncated"].ravel().tolist() == [False] * 39 + [True]
    for team in map(rollout.get, env.group_map):
        assert team["observation", "camera"].shape == (40, 2, 42, 42, 3)
        place = team["observation", "runners"][..., :2]
        walls = torch.stack([torch.zeros_like(place, dtype=bool), place == -1, place == 1], -1)
        assert walls.any()
        assert team["action_mask"].equal(~walls)
        assert not walls.gather(-1, team["action"][..., None]).any()


@pytest.mark.parametrize("options", [{"mask_format": "flat"}, {"flatten_branches": True}])
def test_branches_of_unequal_sizes_are_masked(scripted, options):
    script = scripted([[asks(0, forbidden=(0, 1, 0, 1, 0))]] * 30, continuous=0, branches=(3, 2))
    with UnityParallelEnv("scene", **options) as scene:
        PettingZooWrapper(scene).rollout(20)
    assert {tuple(sent[0]) for sent in script.sent()[-20:]} == {(0, 1), (2, 1)}


def test_agents_that_end_early_are_masked_out(scripted):
    scripted(counting(2, 3))
    with UnityParallelEnv("scene", expected_agents=2) as scene:
        rollout = PettingZooWrapper(scene, use_mask=True, done_on_any=False).rollout(10)["next"]
    assert rollout["Agent", "reward"][..., 0].T.tolist() == [[1, 1, 0], [1, 1, 1]]
    assert rollout["Agent", "mask"].T.tolist() == [[1, 0, 0], [1, 1, 0]]


@BOTH
def test_whole_games_of_tictactoe_are_legal_and_pay_the_winner(kind):
    with kind("builtin:tictactoe", expected_agents=2, seed=0) as scene:
        env = wrap(scene)
        check_env_specs(env)
        games = [env.rollout(20) for _ in range(8)]
    openers = set()
    for game in games:
        turns = torch.cat([game[name, "mask"] for name in env.group_map], 1).int().argmax(1)
        names = [list(env.group_map)[turn] for turn in turns]
        openers.add(names[0])
        board = torch.zeros(9)
        for move, name in zip(game, names, strict=True):
            assert move[name, "observation", "board"][0].equal(board)
            assert move[name, "action_mask"][0].equal(board == 0)
            assert board[move[name, "action"]] == 0
            board[move[name, "action"]] = 1
            board = -board
        grid = board.view(3, 3)
        lines = torch.stack([*grid, *grid.T, grid.diag(), grid.flip(0).diag()])
        won = (lines.sum(1) == -3).any().item()
        assert won or len(game) == 9
        assert [game["next", name, "reward"].sum() for name in names[-2:]] == [-won, won]
    assert len(openers) == 2


@pytest.mark.parametrize("kind", [UnityEnv, UnityParallelEnv, UnityAECEnv])
@pytest.mark.parametrize("options", [{}, {"mask_format": "flat"}, {"flatten_branches": True}])
@pytest.mark.parametrize(
    ("branches", "forbidden", "allowed"),
    [((3, 2), (0, 1, 0, 1, 0), {(0, 1), (2, 1)}), ((2, 2), (0, 0, 1, 0), {(0, 1), (1, 1)})],
)
def test_wrap_masks_any_branches(scripted, kind, options, branches, forbidden, allowed):
    script = scripted([[asks(0, forbidden=forbidden)]] * 40, continuous=0, branches=branches)
    with kind("scene", **options) as scene:
        wrap(scene).rollout(20)
    assert {tuple(sent[0]) for sent in script.sent()[-20:]} == allowed


@pytest.mark.parametrize("kind", [UnityEnv, UnityParallelEnv, UnityAECEnv])
def test_wrap_plays_hybrid_actions_and_shows_their_mask(scripted, kind):
    script = scripted([[asks(0, forbidden=(0, 1, 0))]] * 40, continuous=1, branches=(3,))
    with kind("scene") as scene:
        rollout = wrap(scene).rollout(5)
    own = rollout if kind is UnityEnv else rollout["Agent"]
    mask = own["action_mask"] if kind is UnityEnv else own["info", "discrete_mask"]
    assert mask.reshape(5, 3).tolist() == [[True, False, True]] * 5
    actions = own if kind is UnityEnv else own["action"]
    chosen = zip(
        actions["continuous"].ravel().tolist(), actions["discrete"].ravel().tolist(), strict=True
    )
    assert [tuple(sent[0]) for sent in script.sent()[-5:]] == list(chosen)


def test_wrap_keeps_the_final_observations_of_rows_with_several_sensors():
    with UnityVectorEnv("builtin:teams", seed=0) as rows:
        last = wrap(rows).rollout(50)[:, -1]
    assert last["next", "truncated"].all()
    moved = last["next", "runners"] - last["runners"]
    assert moved.abs().max() == pytest.approx(1 / 3)  # one cell
    assert last["next", "camera"].flatten(1).any(1).all()


def test_wrap_keeps_each_agents_own_ending_and_gives_the_state(scripted):
    scripted(counting(2, 3))
    with UnityParallelEnv("scene", expected_agents=2) as scene:
        rollout = wrap(scene, return_state=True).rollout(10)
    after = rollout["next", "Agent"]
    assert rollout["Agent", "mask"].T.tolist() == [[1, 1, 0], [1, 1, 1]]
    assert after["reward"][..., 0].T.tolist() == [[1, 1, 0], [1, 1, 1]]
    assert after["terminated"][..., 0].T.tolist() == [[0, 1, 1], [0, 0, 0]]
    assert after["truncated"][..., 0].T.tolist() == [[0, 0, 0], [0, 0, 1]]
    assert rollout["next", "truncated"].ravel().tolist() == [0, 0, 1]
    assert rollout["next", "state"].tolist() == [[1, 1], [2, 2], [0, 3]]


def test_wrap_gives_no_turn_to_the_ended_and_each_reward_once(scripted):
    scripted(counting(2, 3))
    with UnityAECEnv("scene", expected_agents=2) as scene:
        rollout = wrap(scene, return_state=True).rollout(10)
    assert rollout["Agent", "mask"].T.tolist() == [[1, 0, 1, 0, 0], [0, 1, 0, 1, 1]]
    rewards = rollout["next", "Agent", "reward"][..., 0]
    assert rewards.T.tolist() == [[0, 1, 0, 1, 0], [0, 1, 0, 1, 1]]
    assert rollout["next", "state"].tolist() == [[0, 0], [1, 1], [1, 1], [2, 2], [0, 3]]


@BOTH
def test_wrap_ends_a_game_in_which_one_player_never_moves(scripted, kind):
    def ticks():
        yield [asks(0)]
        yield [asks(1)]
        while True:
            if not (yield [asks(0)]).is_reset:
                yield [ends(0, 1, 1.0)]

    scripted(ticks)
    with kind("scene", expected_agents=2) as scene:
        rollout = wrap(scene).rollout(10)
    assert rollout["next", "terminated"].tolist() == [[True]]
    assert rollout["next", "Agent", "reward"].ravel().tolist() == [1, 0]


@BOTH
def test_wrap_says_what_to_pass_when_an_agent_comes_late(kind):
    with kind("builtin:tictactoe") as scene, pytest.raises(SceneError, match="expected_agents"):
        wrap(scene).rollout(9)


def test_wrap_refuses_other_objects():
    with pytest.raises(TypeError, match="not str"):
        wrap("builtin:teams")


@pytest.mark.filterwarnings("ignore:.*first decisions got the no-op")
def test_torchrls_own_wrapper_plays_on_after_an_agent_has_died_and_returned(real_player):
    with UnityParallelEnv(real_player("teams_groups"), seed=0, expected_agents=4) as scene:
        env = PettingZooWrapper(scene, use_mask=True, done_on_any=False)
        masks = [env.rollout(20)["Striker_team1", "mask"] for _ in range(7)]
    assert all(mask[0].all() for mask in masks)
    assert not all(mask.all() for mask in masks)

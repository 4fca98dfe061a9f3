"""A notebook's habits, in a real kernel."""

import time

import pytest

from tests.notebook.kernel import Kernel

MAKE = "env = unity_gym.UnityEnv('builtin:balance')\n"
IN_MID_STEP = "env = unity_gym.UnityVectorEnv('builtin:balance')\n"
IN_MID_STEP += "env.reset(); env.step_async(env.action_space.sample())\n"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("kernel"))
    kernel.run("import gymnasium, unity_gym")
    yield kernel
    kernel.close()


@pytest.fixture
def kernel(shared_kernel):
    yield shared_kernel
    shared_kernel.run(MAKE + "env.close(); model = kept = None")
    assert shared_kernel.players() == []


def test_make_close_make(kernel):
    for _ in range(2):
        kernel.run(MAKE + "env.reset()")
        assert len(kernel.players()) == 1
        kernel.run("env.step([0, 0]); env.close()")
        assert kernel.players() == []


@pytest.mark.parametrize(
    ("cell", "error"),
    [
        (MAKE, None),
        (MAKE + "env", None),
        (MAKE + "env, env.reset()", None),
        ("unity_gym.UnityEnv('builtin:balance')", None),
        ("env = gymnasium.make('unity_gym:Unity-v0', build='builtin:balance')\nenv", None),
        (MAKE + "env.reset(); env.step('bad')", "ValueError"),
        (MAKE + "env.misspelt", "AttributeError"),
        (MAKE + "unity_gym.notebook.play(env, others=lambda batch, env=env: 0)", None),
        (MAKE + "unity_gym.notebook.watch(env, max_steps=1)", None),
    ],
)
def test_a_cell_that_is_run_again_leaves_one_player(kernel, cell, error):
    for _ in range(2):
        kernel.run(cell, error)
        assert len(kernel.players()) == 1


@pytest.mark.parametrize(
    ("cell", "error"),
    [
        (MAKE + "env", None),
        (MAKE + "env.reset(); env.step([0, 0]); env", None),
        (MAKE + "unity_gym.notebook.play(env)", None),
        ("env = unity_gym.UnityAsyncEnv('builtin:balance', 2); env.async_reset(); env", None),
        (IN_MID_STEP + "env", None),
        (MAKE + "env.reset(); env.step('bad')", "ValueError"),
    ],
)
def test_a_cell_that_is_run_again_prints_nothing_on_stderr(kernel, cell, error):
    before = kernel.stderr.read_text()
    printed = [kernel.printed(cell, "stderr", error) for _ in range(2)]
    printed.append(kernel.printed(MAKE + "import gc; gc.collect()", "stderr"))
    assert printed == ["", "", ""]
    assert kernel.stderr.read_text() == before


def test_debug_works_after_a_later_cell_made_an_env(kernel):
    kernel.run("def fail(env, steps=6): raise KeyError\n" + MAKE + "fail(env)", "KeyError")
    kernel.run(MAKE)
    assert len(kernel.players()) == 1
    commands = iter(["p 'steps', steps * 7, 'closed' in repr(env)", "quit"])
    printed = kernel.printed(
        "%debug",
        "stdout",
        allow_stdin=True,
        stdin_hook=lambda _: kernel.client.input(next(commands)),
    )
    assert "('steps', 42, True)" in printed


def test_a_cell_that_was_debugged_and_is_run_again_leaves_one_player(kernel):
    kernel.run(MAKE + "env.reset(); env.step('bad')", "ValueError")
    kernel.run("%debug", allow_stdin=True, stdin_hook=lambda _: kernel.client.input("quit"))
    kernel.run(MAKE)
    assert len(kernel.players()) == 1


def test_an_env_that_is_still_held_plays_on(kernel):
    kernel.run("kept = {'deep': [unity_gym.UnityEnv('builtin:balance')]}\nkept['deep'][0]")
    kernel.run("shown = len(In) - 2\n" + MAKE)
    assert len(kernel.players()) == 2
    kernel.run("assert Out[shown] is kept['deep'][0]; Out[shown].reset(); Out[shown].step([0, 0])")


def test_a_result_outlives_its_forgotten_env(kernel):
    kernel.run(MAKE + "import types; types.SimpleNamespace(env=env, weights=[1, 2])")
    kernel.run(MAKE)
    assert len(kernel.players()) == 1
    kernel.run("assert _.weights == [1, 2] and 'closed' in repr(_.env)")
    kernel.run("_.env.reset()", "ValueError")


def test_a_model_that_was_never_named_still_predicts(kernel):
    pytest.importorskip("stable_baselines3")
    cell = "env = unity_gym.sb3.UnityVecEnv('builtin:balance')\n"
    cell += "PPO('MlpPolicy', env, n_steps=64).learn(64)"
    for code in ("from stable_baselines3 import PPO", cell, cell):
        kernel.run(code)
    assert len(kernel.players()) == 1
    kernel.run("assert __ is not _; __.set_env(env); __.learn(64); __.predict(env.reset());")


def test_an_interrupted_step_leaves_a_usable_env(kernel):
    def interrupt(message):
        if message["msg_type"] == "stream":
            time.sleep(0.3)
            kernel.manager.interrupt_kernel()

    kernel.run(MAKE + "env.reset()")
    (player,) = kernel.players()
    player.suspend()  # so that the interrupt finds the step waiting
    try:
        kernel.run("print(flush=True); env.step([0, 0])", "KeyboardInterrupt", interrupt)
    finally:
        player.resume()
    kernel.run("env.reset(); assert abs(env.step([0, 0])[1] - 0.1) < 1e-6")
    assert kernel.players() == [player]

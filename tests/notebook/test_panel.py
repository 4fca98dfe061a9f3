"""`play`, on every kind of env."""

import itertools

import ipywidgets as widgets
import pytest

from tests.notebook.envs import KINDS, two_steps
from tests.notebook.widgets import buttons, status, within
from tests.scripted import asks, ends, floats
from unity_gym import UnityAECEnv, UnityEnv, UnityParallelEnv, UnityVectorEnv, notebook


@pytest.mark.parametrize("kind", KINDS)
def test_the_panel_sends_what_was_chosen_and_disables_what_is_masked(scripted, kind):
    script = scripted(two_steps, continuous=1, branches=(3,))
    if kind == "dummy":
        script.actions[None]["continuous"] = 0
    panel = notebook.play(KINDS[kind]("scene"))
    button, sliders = buttons(panel), within(panel.widget, widgets.FloatSlider)
    assert [button[choice].disabled for choice in "012"] == [True, False, False]
    button["2"].click()
    for slider in sliders:
        slider.value = 0.5
        button["Step"].click()
    assert script.sent()[-1] == [[0.5] * len(sliders) + [2]]
    assert [button[choice].disabled for choice in "012"] == [False, True, False]
    button["Step" if sliders else "2"].click()
    assert "step 2 · reward 2 · return 3<br>The episode is terminated" in status(panel)
    assert [name for name in button if not button[name].disabled] == ["Reset"]
    button["Reset"].click()
    assert "step 0" in status(panel)
    assert [name for name in button if button[name].disabled] == ["0"]


def test_the_panel_reports_errors_and_its_replacement(scripted):
    scripted(two_steps, continuous=0, branches=(3,))
    env = UnityEnv("scene")
    old, new = notebook.play(env), notebook.play(env)
    env.close()
    for panel in (old, new):
        buttons(panel)["1"].click()
    assert "has a newer panel" in status(old)
    assert "closed" in status(new)


def test_a_games_names_stay_text(scripted):
    name = "<b>$\\oops{$"
    scripted([[asks(0, [floats([1], name)], key=name)]] * 2)
    assert "&lt;b&gt;$\\oops{$_0" in status(notebook.play(UnityParallelEnv("scene")))


def highlighted(panel):
    return [name for name, button in buttons(panel).items() if button.button_style == "primary"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_panel_needs_reset_after_another_cell_watched_the_env(scripted, kind):
    script = scripted(two_steps, continuous=0, branches=(3,))
    env = KINDS[kind]("scene")
    panel = notebook.play(env)
    notebook.watch(env)  # which leaves the same observation, in another episode
    sent = script.sent()
    buttons(panel)["2"].click()
    assert script.sent() == sent
    assert "was reset or stepped after this picture was drawn. Press Reset" in status(panel)
    assert [name for name, button in buttons(panel).items() if not button.disabled] == ["Reset"]
    buttons(panel)["Reset"].click()
    buttons(panel)["2"].click()
    assert "step 1 · reward 1 · return 1" in status(panel)


@pytest.mark.parametrize("use", [lambda env: env.reset(), lambda env: env.step(1)])
def test_the_panel_needs_reset_after_a_reset_or_a_step(scripted, use):
    scripted(two_steps, continuous=0, branches=(3,))
    env = UnityEnv("scene")
    panel = notebook.play(env)
    use(env)
    buttons(panel)["2"].click()
    assert "was reset or stepped" in status(panel)


def test_labels_name_the_sliders_and_then_the_choices(scripted):
    script = scripted(itertools.repeat([asks(0)]), continuous=1, branches=(2, 3))
    env, labels = UnityEnv("scene"), ["speed", "walk", "jump", "straight", "left", "right"]
    panel = notebook.play(env, labels=labels)
    assert within(panel.widget, widgets.FloatSlider)[0].description == "speed"
    assert list(buttons(panel)) == [*labels[1:], "Step", "Reset"]
    for name in ("jump", "right", "Step"):
        buttons(panel)[name].click()
    assert script.sent()[-1] == [[0, 1, 2]]
    for wrong in (labels[1:], "abcdef", [labels[:3], labels[3:]], 6):
        with pytest.raises(ValueError, match="labels must be one list of 6 texts"):
            notebook.play(env, labels=wrong)


def test_only_a_choice_that_was_clicked_is_highlighted(scripted):
    script = scripted(two_steps, continuous=1, branches=(3,))
    panel = notebook.play(UnityEnv("scene"))
    assert highlighted(panel) == []
    buttons(panel)["1"].click()
    assert highlighted(panel) == ["1"]
    buttons(panel)["Step"].click()  # and now it is masked
    assert highlighted(panel) == []
    buttons(panel)["Step"].click()
    assert script.sent()[-2:] == [[[0, 1]], [[0, 0]]]


def test_the_focus_moves_from_a_disabled_button_to_one_that_works(scripted, monkeypatch):
    scripted(two_steps, continuous=0, branches=(3,))
    panel, focused = notebook.play(UnityEnv("scene")), []
    monkeypatch.setattr(widgets.Button, "focus", lambda self: focused.append(self.description))
    for name in ("1", "2", "Reset", "2"):
        buttons(panel)[name].click()
        assert highlighted(panel) == []
    assert focused == ["2", "Reset"]


@pytest.mark.slow
@pytest.mark.parametrize(("team", "cells", "reward"), [(0, "012", 1), (1, "01", -1)])
def test_the_panel_names_your_side_and_tells_a_win_from_a_loss(team, cells, reward):
    def last_free_cell(batch):
        return 8 - batch.masks[:, ::-1].argmax(axis=1)

    name = f"TicTacToe_team{team}_{team}"
    with UnityAECEnv("builtin:tictactoe", sensors="board") as env:
        panel = notebook.play(env, agent=name, others=last_free_cell)
        for cell in cells:
            buttons(panel)[cell].click()
    assert f"You play {name}<br>" in status(panel)
    assert f"terminated, with a last reward of {reward}. Press Reset" in status(panel)


def test_the_panel_names_a_rows_team_and_reports_a_misspelled_behavior():
    with UnityVectorEnv("builtin:teams", sensors="coin") as env:
        panel = notebook.play(env, agent=3, others={"Team": lambda batch: [[0, 0]] * len(batch)})
        assert "You play agent 3 of Teams?team=1" in status(panel)
        buttons(panel)["Step"].click()
        assert "no behavior has that name" in status(panel)


def test_a_board_is_a_grid_and_its_result_is_named():
    with UnityAECEnv("builtin:tictactoe") as env:
        panel = notebook.play(env, seed=0)
        rows = [len(row.children) for row in within(panel.widget, widgets.HBox)]
        assert rows == [3, 3, 3, 1]
        while free := [
            x for name, x in buttons(panel).items() if name != "Reset" and not x.disabled
        ]:
            free[0].click()
        results = {
            "You win.": "reward of 1",
            "You lose.": "reward of -1",
            "It is a draw.": "reward of 0",
        }
        assert [
            reward in status(panel) for text, reward in results.items() if text in status(panel)
        ] == [True]
        env.reset()
        with pytest.raises(ValueError, match=r"observation, \*_ = env.last"):
            notebook.show(env, env.last())


def test_reset_clears_the_sliders_and_says_why_an_episode_stays(scripted):
    def ticks():
        yield [asks(0, 1)]
        while True:
            yield [ends(0, 2), asks(0, 3)]

    scripted(ticks)
    panel = notebook.play(env := UnityEnv("scene"))
    (slider,) = within(panel.widget, widgets.FloatSlider)
    slider.value = 0.5
    buttons(panel)["Step"].click()
    buttons(panel)["Reset"].click()
    assert (slider.value, "step 0" in status(panel)) == (0, True)
    buttons(panel)["Reset"].click()
    assert "nobody has played it" in status(panel)
    env.close()

"""`unity_gym.train` and `Run`, and the files that they read: progress.csv and report.html."""

import csv
import inspect
import itertools
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import unity_gym
from tests.cli.commands import reported
from tests.release.v0_2.stored_runs import FILES
from tests.scripted import Tick, asks, ends
from tests.train.runs import RETURN, RUN, SMALL, episodes, scalars, state, statistic
from unity_gym._results.history import Summary
from unity_gym._results.report import report_page
from unity_gym._results.run_folder import RunFolder
from unity_gym._results.run_record import RunRecord

CONFIG = {"default_settings": SMALL}


def test_a_run_has_its_seed_models_and_curves(scripted):
    scripted(episodes())
    summaries = []
    run = unity_gym.train("scene", CONFIG, steps=200, seed=3, callback=summaries.append)
    assert (run.folder, run.seed, run.complete) == (RUN.absolute(), 3, True)
    assert run.model() == run.model("Agent?team=0") == run.folder / "Agent.onnx"
    assert run.model(best=True).name == "Agent-best.onnx"
    assert [(x.behavior, x.steps, x.values[RETURN]) for x in summaries] == [
        ("Agent", n, 3) for n in (64, 128, 192, 200)
    ]
    for tag, events in scalars(RUN / "Agent").items():
        steps, values = unity_gym.Run(RUN).history(tag)
        assert dict(zip(steps.tolist(), values, strict=True)) == pytest.approx(events)
    assert "<svg" in run._repr_html_()
    with pytest.raises(ValueError, match="Did you mean 'Policy/Entropy'"):
        run.history("Policy/Entrpy")
    with pytest.raises(ValueError, match=r"are \['Agent'\]"):
        run.model("Other")
    with pytest.raises(ValueError, match="Runs nearby"):
        unity_gym.Run("results/scen")
    with pytest.raises(ValueError, match="Pass resume=True to continue it, force=True"):
        unity_gym.train("scene")


def test_a_default_leaves_the_config_alone_and_the_same_value_wins_if_it_is_passed(scripted):
    script, defaults = scripted(episodes()), inspect.signature(unity_gym.train).parameters
    assert (defaults["results_dir"].default, defaults["num_processes"].default) == ("results", 1)
    config = CONFIG | {"env_settings": {"num_envs": 3}, "checkpoint_settings": {"results_dir": "a"}}
    assert unity_gym.train("scene", config, steps=1).folder.parent.name == "a"
    run = unity_gym.train("scene", config, steps=1, num_processes=1, results_dir="results")
    assert (run.folder, len(script.players)) == (RUN.absolute(), 3 + 1)


def test_a_callback_stops_the_run_and_its_error_loses_nothing(scripted):
    def fails(summary):
        raise LookupError("mine")

    scripted(episodes())
    run = unity_gym.train("scene", CONFIG, steps=999, callback=lambda x: np.less(x.steps, 128))
    assert (run.complete, state()["steps"]) == (False, 128)
    with pytest.raises(LookupError, match="mine"):
        unity_gym.train("scene", resume=True, callback=fails)
    assert state()["steps"] == 192


def test_an_interrupt_saves_first(scripted):
    scripted([[asks(0)]] * 71 + [KeyboardInterrupt(), []])
    with pytest.raises(KeyboardInterrupt):
        unity_gym.train("scene", CONFIG)
    assert (state()["steps"], unity_gym.Run(RUN).complete) == (70, False)


def test_a_resumed_run_drops_the_rows_that_came_after_its_checkpoint(scripted):
    scripted(episodes())
    unity_gym.train("scene", CONFIG, steps=64)
    earlier = (RUN / "trainer.ckpt").read_bytes()
    unity_gym.train("scene", steps=256, resume=True)
    (RUN / "trainer.ckpt").write_bytes(earlier)
    with (RUN / "progress.csv").open("a") as table:
        table.write("Agent,3")  # as a kill leaves it
    steps, _ = unity_gym.train("scene", steps=300, resume=True).history(RETURN)
    assert steps.tolist() == [64, 128, 192, 256, 300]


def test_a_run_of_the_release_keeps_its_curves_and_the_users_report():
    run = unity_gym.Run(shutil.copytree(FILES / "no_layers", "results/balance"))
    (run.folder / "report.html").write_text("mine")
    assert (run.complete, run.history("Policy/Entropy")[0].tolist()) == (True, [128, 256])
    unity_gym.train("builtin:balance", steps=384, resume=True)
    assert run.history("Policy/Entropy")[0].tolist() == [128, 256, 384]
    assert (run.folder / "report.html").read_text() == "mine"


@pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")
def test_a_games_text_stays_text(scripted):
    name, tags = "=<script>é", ["=1+1", "@a", "'b", '<img src=x>","', " -c", "steps"]
    messages = [statistic(tag, -n) for n, tag in enumerate(tags)] + [statistic("inf", math.inf)]
    reports = [ends(0, key=f"{name}?team=0"), asks(0, key=f"{name}?team=0")]
    scripted(lambda: (Tick(reports[not n :], messages) for n in itertools.count()))
    run = unity_gym.train("scene", CONFIG, steps=128)
    assert [run.history(tag, name)[1][-1] for tag in tags] == [0, -1, -2, -3, -4, -5]
    with (RUN / "progress.csv").open(encoding="utf-8-sig", newline="") as table:
        heading, *rows = csv.reader(table)
    assert not [x for x in [*heading, *(row[0] for row in rows)] if x.lstrip()[0] in "=+-@"]
    for page in ((RUN / "report.html").read_text("utf-8"), run._repr_html_()):
        assert "=&lt;script&gt;é" in page
        assert not re.search(r"<script|<img|<link|url\(|href", page)


def test_report_lays_runs_over_one_another(scripted):
    scripted(episodes())
    for name in ("a/run", "b/run"):
        unity_gym.train("scene", CONFIG, steps=128, run_id=name)
    assert reported("report", "a/run", "results/b/run", "-o", "both.html")[0] == 0
    page = Path("both.html").read_text()
    figure = next(
        each for each in page.split("<figure>") if each.startswith(f"<figcaption>{RETURN}<")
    )
    assert len(set(re.findall(r'stroke="(#\w+)"', figure))) == 2
    assert "a/run</h2>" in page
    assert reported("report", "a/run", "-o", "results/a/run/trainer.ckpt")[0] == 2


def test_the_report_of_a_long_run_with_many_statistics_is_small(scripted):
    scripted(episodes())
    unity_gym.train("scene", CONFIG, steps=1)
    tags = [f"{start}/{n}" for start in ("Environment", "Policy", "Game") for n in range(100)]
    values = np.random.default_rng(0).normal(size=(1000, len(tags))).tolist()
    summaries = [
        Summary("Agent", 10_000 * n, dict(zip(tags, own, strict=True)))
        for n, own in enumerate(values, 1)
    ]
    assert len(report_page([RunRecord.of(RunFolder(RUN), summaries)])) < 2e6


def test_a_table_that_a_spreadsheet_holds_open_stops_nothing_and_catches_up(scripted, monkeypatch):
    def opened(path, mode="r", *more, **keywords):
        if mode == "ab" and path.name == "progress.csv" and not refused:
            refused.append(path)
            raise PermissionError
        return original(path, mode, *more, **keywords)

    original, refused = Path.open, []
    monkeypatch.setattr(Path, "open", opened)
    scripted(episodes())
    steps, _ = unity_gym.train("scene", CONFIG, steps=256).history(RETURN)
    assert (len(refused), steps.tolist()) == (1, [64, 128, 192, 256])


@pytest.mark.filterwarnings("error")
def test_options_are_stored_as_an_env_reads_them():
    options = {"seed": np.int64(3), "num_areas": np.int64(2), "time_scale": np.float32(4)}
    options |= {"args": ("--level", 2, Path("maps")), "graphics": None, "sensors": [np.int64(0)]}
    unity_gym.train("builtin:balance", CONFIG, steps=8, **options)
    stored = yaml.safe_load(Path("results/balance/configuration.yaml").read_text())
    env, engine = stored["env_settings"], stored["engine_settings"]
    assert (env["seed"], env["num_areas"], env["env_args"]) == (3, 2, ["--level", "2", "maps"])
    assert (engine["time_scale"], engine["no_graphics"]) == (4, False)
    assert unity_gym.train("builtin:balance", steps=16, resume=True).complete

import os
import tracemalloc

import pytest

from tests.connection.process.fakes import finished
from unity_gym._connection.process import Stage
from unity_gym._connection.process.logs import last_lines
from unity_gym.errors import LaunchError


def test_the_tail_has_the_log_and_the_output_without_doubling(launch):
    player = launch('echo logged > "$log"; echo both | tee -a "$log"; echo out; echo err >&2')
    assert finished(player).logs.tail() == "logged\nboth\n--- stdout and stderr ---\nout\nerr"


def test_a_chatty_player_never_blocks_and_only_its_last_lines_are_shown(launch):
    lines = finished(launch("seq 200000; seq 300000 >&2")).logs.tail().splitlines()
    assert lines == [str(number) for number in range(299_981, 300_001)]


def test_temporary_logs_are_removed_on_close(launch, temp_folder):
    player = finished(launch('echo logged > "$log"; echo printed'))
    assert player.logs.path.parent.parent == temp_folder
    player.close()
    assert list(temp_folder.iterdir()) == []


@pytest.mark.parametrize(
    "describe",
    [lambda p: p.exited_error(Stage.RUNNING), lambda p: p.timeout_error(Stage.RUNNING, 1)],
    ids=["exit", "timeout"],
)
def test_a_temporary_log_stays_once_an_error_has_named_it(launch, describe):
    player = finished(launch('echo evidence > "$log"'))
    assert f"Log: {player.logs.path}\n" in str(describe(player))
    player.close()
    assert player.logs.path.read_text() == "evidence\n"


def test_log_dir_is_created_and_no_launch_overwrites_another(launch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for run in "ab":
        finished(launch(f'echo {run} > "$log"', log_dir="runs/logs", index=3)).close()
    together = [launch(f'echo {run} > "$log"', log_dir="runs/logs", index=3) for run in "cd"]
    for player in together:
        finished(player).close()
    assert {path.name: path.read_text() for path in (tmp_path / "runs/logs").iterdir()} == {
        "Player-3.log": "a\n",
        "Player-3-2.log": "b\n",
        "Player-3-3.log": "c\n",
        "Player-3-4.log": "d\n",
    }


def test_log_dir_keeps_what_the_player_printed(launch, tmp_path):
    finished(launch("echo printed", log_dir=tmp_path)).close()
    assert (tmp_path / "Player-0.out").read_text() == "printed\n"


def test_an_unusable_log_dir_is_a_launch_error(launch, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LaunchError, match="writable folder as log_dir"):
        launch(log_dir=tmp_path / "file")


def test_the_users_own_log_is_tailed_and_kept(launch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    player = finished(launch('echo theirs > "$log"', args=["-logFile", "mine.log"]))
    monkeypatch.chdir("/")
    assert player.logs.tail() == "theirs"
    player.close()
    assert player.logs.path == tmp_path / "mine.log"
    assert player.logs.path.read_text() == "theirs\n"


def test_an_earlier_runs_log_is_not_taken_for_this_ones(launch, tmp_path):
    (tmp_path / "mine.log").write_text("NullReferenceException: yesterday\n")
    player = finished(launch("echo today", args=["-logFile", tmp_path / "mine.log"]))
    assert player.logs.tail() == "today"


@pytest.mark.parametrize("rest", [[], ["-"], ["-popupwindow"], ["/dev/stdout"]], ids=str)
def test_a_log_on_standard_output_is_the_captured_output(launch, rest):
    player = finished(launch("echo logged", args=["-logfile", *rest]))
    assert player.logs.tail() == "logged"
    assert player.logs.path.read_text() == "logged\n"


def test_terminal_controls_are_stripped_and_bad_bytes_replaced(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(
        b"\x1b[1;31mred\x1b[0m\x07\x00\r\n\n\x1b]0;title\x07\tcaf\xc3\xa9 \xff\xc2\x9b\x1b\nx\ry"
    )
    assert last_lines(log) == ["red", "\tcafé \ufffd", "x", "y"]


def test_only_the_end_of_a_huge_log_is_read(tmp_path):
    log = tmp_path / "log"
    with log.open("wb") as file:
        file.seek(200_000_000)
        file.write(b"\nthe end\n")
    tracemalloc.start()
    lines = last_lines(log)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert lines == ["the end"]
    assert peak < 10_000_000


def test_a_long_line_keeps_both_its_ends(tmp_path):
    (tmp_path / "log").write_text("a" * 5000 + "z" * 5000)
    assert last_lines(tmp_path / "log") == ["a" * 200 + " ... " + "z" * 200]


def test_a_log_that_is_a_pipe_or_is_missing_reads_as_empty(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert last_lines(tmp_path / "pipe") == last_lines(tmp_path / "missing") == []

import pytest

from unity_gym._connection.process.log_watcher import LogWatcher

THROWN = "IndexOutOfRangeException: Index was outside the bounds of the array."
PLACE = "at Walker.OnActionReceived (ActionBuffers actions) [0x00012] in <1a2b>:0"


@pytest.fixture
def after(tmp_path):
    """A function that adds text to a log, and returns its watcher once that has looked."""
    log = tmp_path / "Player.log"
    watcher = LogWatcher(log)

    def add(text, mode="a"):
        with log.open(mode, encoding="utf-8", newline="") as file:
            file.write(text)
        watcher.update()
        return watcher

    return add


@pytest.mark.parametrize("lead", ["", "[exception] ", "2024-01-02T03:04:05.678Z|0x1f|"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_exception_counts_from_its_third_time(after, lead, newline):
    entry = f"{lead}{THROWN}{newline}  {PLACE}{newline}{newline}"
    assert after(entry * 2).repeated_exception is None
    assert after("").repeated_exception is None
    assert after(entry).repeated_exception == f"{THROWN} {PLACE}"


def test_different_exceptions_and_mere_mentions_do_not_count(after):
    lines = ["AException: a", "BException: b", "CException", *["No IOException: fine"] * 5]
    assert after("\n".join([*lines, *["Exception"] * 5, ""])).repeated_exception is None


def test_an_exception_is_safe_to_print(after):
    assert after("Exception: \x1b[2Ja\x07b\n" * 3).repeated_exception == "Exception: ab"


def test_a_line_that_comes_in_two_pieces_is_read_whole(after):
    assert not after("Will perform infer").has_given_up
    assert after("ence instead.\n").has_given_up


def test_a_log_that_was_emptied_is_read_from_its_start(after):
    assert not after("an earlier run\n" * 100).has_given_up
    assert after("Will perform inference instead.\n", mode="w").has_given_up

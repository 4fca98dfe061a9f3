"""What the job object asks of Windows, checked against a stand-in for kernel32."""

import struct
from unittest.mock import Mock

import pytest

from unity_gym._player.job import Job

HANDLE = 0x1_0000_0004  # Too wide for the C int that ctypes assumes.


@pytest.fixture
def kernel32():
    return Mock(**{"CreateJobObjectW.return_value": HANDLE, "GetLastError.return_value": 5})


def test_the_job_kills_its_processes_when_its_handle_closes(kernel32):
    Job(kernel32)
    handle, information_class, limits, size = kernel32.SetInformationJobObject.call_args.args
    assert (handle.value, information_class, size) == (HANDLE, 9, 144)
    assert bytes(limits.contents) == struct.pack("<16xI124x", 0x2000)


def test_the_child_joins_the_job_and_ends_with_it(kernel32):
    job, child = Job(kernel32), Mock(_handle=HANDLE + 4)
    job.adopt(child)
    job.end(child)
    job.close()
    assert [(name, args[0].value) for name, args, _ in kernel32.method_calls[2:]] == [
        ("AssignProcessToJobObject", HANDLE),
        ("TerminateJobObject", HANDLE),
        ("CloseHandle", HANDLE),
    ]
    assert kernel32.AssignProcessToJobObject.call_args.args[1].value == HANDLE + 4


def test_a_refused_call_is_an_error_that_names_it(kernel32):
    kernel32.AssignProcessToJobObject.return_value = 0
    with pytest.raises(OSError, match="AssignProcessToJobObject failed with Windows error 5"):
        Job(kernel32).adopt(Mock(_handle=8))

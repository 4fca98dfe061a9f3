"""Windows: a job object, whose processes the system ends when Python's handle to it closes."""

import ctypes
import subprocess
from ctypes import c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("user_time_limits", c_int64 * 2),
        ("flags", c_uint32),
        ("working_set_sizes", c_size_t * 2),
        ("active_process_limit", c_uint32),
        ("affinity", c_size_t),
        ("priority_and_scheduling_classes", c_uint32 * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (
        ("basic", _BasicLimits),
        ("io_counters", c_uint64 * 6),
        ("memory_limits_and_peaks", c_size_t * 4),
    )


class Job:
    """Guards one child and all that it starts; the counterpart of `Watchdog`."""

    def __init__(self, kernel32: Any) -> None:
        self._kernel32 = kernel32
        kernel32.CreateJobObjectW.restype = c_void_p
        self._handle = c_void_p(self._call("CreateJobObjectW", None, None))
        limits = _ExtendedLimits(_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
        self._call(
            "SetInformationJobObject",
            self._handle,
            _EXTENDED_LIMIT_INFORMATION,
            ctypes.pointer(limits),
            ctypes.sizeof(limits),
        )

    def adopt(self, child: "subprocess.Popen[bytes]") -> None:
        """Start guarding `child`."""
        handle = c_void_p(int(child._handle))  # type: ignore[attr-defined]
        self._call("AssignProcessToJobObject", self._handle, handle)

    def spare_scratch(self) -> None:
        """Do nothing: a job removes no files."""

    def end(self, child: "subprocess.Popen[bytes]") -> None:
        """End `child` and its descendants, or those that it left behind."""
        self._kernel32.TerminateJobObject(self._handle, 1)
        child.kill()  # In case the job refused to adopt it.

    def close(self) -> None:
        """Release the job."""
        self._kernel32.CloseHandle(self._handle)

    def _call(self, function: str, *args: object) -> int:
        result: int | None = getattr(self._kernel32, function)(*args)
        if not result:
            raise OSError(f"{function} failed with Windows error {self._kernel32.GetLastError()}")
        return result

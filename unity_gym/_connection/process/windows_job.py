"""Windows: a job object, whose processes the system ends when Python's handle to it closes."""

import ctypes
import subprocess
import sys
import time
from ctypes import c_int64, c_size_t, c_uint32, c_uint64, c_void_p

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4
#: For a child of a job. It is suspended, or it could start others before the job has adopted it.
CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP | _CREATE_SUSPENDED

_BASIC_ACCOUNTING_INFORMATION, _EXTENDED_LIMIT_INFORMATION = 1, 9
_KILL_ON_JOB_CLOSE = 0x2000
_END_SECONDS = 2.0

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateJobObjectW.restype = c_void_p
_ntdll = ctypes.WinDLL("ntdll")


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


class _Accounting(ctypes.Structure):
    _fields_ = (
        ("times", c_int64 * 4),
        ("page_faults", c_uint32),
        ("total_processes", c_uint32),
        ("active_processes", c_uint32),
        ("terminated_processes", c_uint32),
    )


class Job:
    """Guards one child and all that it starts; the counterpart of `Watchdog`."""

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self._has_adopted = False
        self._handle = c_void_p(_call("CreateJobObjectW", None, None))
        limits = _ExtendedLimits(_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
        where = ctypes.byref(limits), ctypes.sizeof(limits)
        _call("SetInformationJobObject", self._handle, _EXTENDED_LIMIT_INFORMATION, *where)

    def adopt(self, child: "subprocess.Popen[bytes]") -> None:
        """Start guarding `child`, which was made with `CREATION_FLAGS`, and let it run."""
        handle = c_void_p(int(child._handle))  # type: ignore[attr-defined]
        _call("AssignProcessToJobObject", self._handle, handle)
        self._has_adopted = True
        # Popen has closed the handle of the thread, which ResumeThread would need.
        if status := _ntdll.NtResumeProcess(handle):
            raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(status))

    def spare_scratch(self) -> None:
        """Do nothing: a job removes no files."""

    def end(self, child: "subprocess.Popen[bytes]") -> None:
        """End `child` and its descendants, or those that it left behind."""
        if not self._has_adopted:
            child.kill()  # Only here: Windows refuses it for a process that is ending already.
            return
        _kernel32.TerminateJobObject(self._handle, 1)
        # That only begins their end, and a log cannot be removed while any of them has it open.
        deadline = time.monotonic() + _END_SECONDS
        while self._active_processes() and time.monotonic() < deadline:
            time.sleep(0.005)

    def close(self) -> None:
        """Release the job."""
        _kernel32.CloseHandle(self._handle)

    def _active_processes(self) -> int:
        counts = _Accounting()
        where = ctypes.byref(counts), ctypes.sizeof(counts), None
        _kernel32.QueryInformationJobObject(self._handle, _BASIC_ACCOUNTING_INFORMATION, *where)
        return int(counts.active_processes)


def _call(function: str, *args: object) -> int:
    result: int | None = getattr(_kernel32, function)(*args)
    if not result:
        code = ctypes.get_last_error()
        raise ctypes.WinError(code, f"{function} failed: {ctypes.FormatError(code).rstrip('.')}")
    return result

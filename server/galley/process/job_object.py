"""A job object of Windows: a group that no process can leave, and that ends when Galley's handle to it does."""

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000
_SET_QUOTA_AND_TERMINATE = 0x0101
_LIMITS_BYTES, _FLAGS_OFFSET = 144 if sys.maxsize > 1 << 32 else 112, 16

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


class JobObject:
    def __init__(self) -> None:
        self._handle = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        self._set_flags(_KILL_ON_CLOSE)

    def add(self, pid: int) -> None:
        """Put a process in the job, and with it all that it starts from now on. One that has ended is skipped."""
        if process := wintypes.HANDLE(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid)):
            _kernel.AssignProcessToJobObject(self._handle, process)
            _kernel.CloseHandle(process)

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        """Let go of the job. Processes that were not killed go on."""
        self._set_flags(0)
        _kernel.CloseHandle(self._handle)

    def _set_flags(self, flags: int) -> None:
        limits = ctypes.create_string_buffer(_LIMITS_BYTES)
        wintypes.DWORD.from_buffer(limits, _FLAGS_OFFSET).value = flags
        if not _kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, limits, _LIMITS_BYTES):
            raise ctypes.WinError(ctypes.get_last_error())

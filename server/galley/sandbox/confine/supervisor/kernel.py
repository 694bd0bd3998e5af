"""The Linux system calls that Python does not wrap, and Landlock's rules for files."""

import ctypes
import os
import stat
import struct
import sys
from collections.abc import Iterable, Iterator

assert sys.platform == "linux"

libc = ctypes.CDLL(None, use_errno=True)

SET_PARENT_DEATH_SIGNAL, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVILEGES = 1, 36, 38

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_READ = _EXECUTE | _READ_FILE
_EVERYTHING = (1 << 15) - 1
"""All the rights on files that ABI 3 knows."""
_SCOPED_SIGNALS = 2
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx")


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, *arguments: int | bytes) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    return checked(libc.syscall(ctypes.c_long(number), *words))


def prctl(option: int, value: int) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def drop_privileges() -> None:
    """Give up root's capabilities, and every way of gaining any, such as `sudo`."""
    prctl(SET_NO_NEW_PRIVILEGES, 1)
    checked(libc.capset(ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), bytes(24)))


def landlock_abi() -> int:
    """The version of Landlock that this kernel has; 0 for none."""
    try:
        return syscall(_CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def restrict_files(abi: int, writable: list[str], readable: list[str], hidden: list[str]) -> None:
    """Let this process and its children list every folder, read all but `hidden`, and write only to `writable`."""
    attributes = struct.pack("QQQ", _EVERYTHING, 0, _SCOPED_SIGNALS if abi >= 6 else 0)
    ruleset = syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    _allow(ruleset, ["/"], _READ_FOLDER)
    _allow(ruleset, [*_all_except("/", [*hidden, "/dev"]), *readable], _READ)
    _allow(ruleset, [f"/dev/{name}" for name in _DEVICES], _READ_FILE | _WRITE_FILE | _TRUNCATE)
    _allow(ruleset, writable, _EVERYTHING)
    syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _all_except(folder: str, hidden: list[str]) -> Iterator[str]:
    """The files and folders that together cover all of `folder` but `hidden`, since Landlock can only allow.

    To hide /home/me/.ssh, that is the entries of / but home, those of /home but me, and those of /home/me but .ssh.
    """
    prefix = os.path.join(folder, "")
    below: dict[str, list[str]] = {}
    for path in hidden:
        below.setdefault(path[len(prefix) :].partition("/")[0], []).append(path)
    try:
        names = os.listdir(folder)
    except OSError:
        names = []
    for name in {*names, *below}:
        if name not in below:
            yield prefix + name
        elif prefix + name not in below[name]:
            yield from _all_except(prefix + name, below[name])


def _allow(ruleset: int, paths: Iterable[str], rights: int) -> None:
    for path in paths:
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        # A link needs no rule: its target's decides.
        if not stat.S_ISLNK(os.fstat(descriptor).st_mode):
            syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)

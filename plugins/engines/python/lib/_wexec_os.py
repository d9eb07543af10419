"""The functions of `os` and `time` that CPython leaves out for WASI."""

import os
import posix
import time
from _wexec import duplicate, duplicate_to
from errno import EBUSY
from operator import index

# Files have no permissions here, so it is only kept.
current_mask = 0o022


def prepare() -> None:
    for function in (dup, dup2, umask, getuid, getgid):
        name = function.__name__
        function.__module__ = "posix"
        if not hasattr(os, name):
            os.__all__.append(name)
        vars(os)[name] = vars(posix)[name] = function
    # There is only one real thread.
    vars(time).update(thread_time=time.process_time, thread_time_ns=time.process_time_ns)


def checked(answer: int) -> int:
    if answer == -EBUSY:
        raise OSError(EBUSY, "wexec keeps this descriptor for a granted folder; use a number that `os.dup` returns")
    if answer < 0:
        raise OSError(-answer, os.strerror(-answer))
    return answer


def dup(fd: int, /) -> int:
    """Returns a new descriptor for the file that `fd` names."""
    return checked(duplicate(fd))


def dup2(fd: int, fd2: int, inheritable: bool = True) -> int:
    """Makes `fd2` name the file that `fd` names, and returns it."""
    return checked(duplicate_to(fd, fd2))


def umask(mask: int, /) -> int:
    """Sets the mask for the permissions of new files, and returns the one before."""
    global current_mask
    before, current_mask = current_mask, index(mask) & 0o777
    return before


# There is no `geteuid`, since `tarfile` would then try to give files to their owners.
def getuid() -> int:
    """Returns the user that `stat` reports for every file."""
    return 0


def getgid() -> int:
    """Returns the group that `stat` reports for every file."""
    return 0

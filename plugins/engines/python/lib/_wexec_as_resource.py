"""`resource`. It remembers the limits that a script sets, but only those of the job are enforced."""

import time
from collections import namedtuple

error = OSError
RLIM_INFINITY = -1
RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_CORE, RLIMIT_RSS, RLIMIT_NPROC, RLIMIT_NOFILE = range(8)
RLIMIT_MEMLOCK, RLIMIT_AS, _, RLIMIT_SIGPENDING, RLIMIT_MSGQUEUE, RLIMIT_NICE, RLIMIT_RTPRIO = range(8, 15)
RLIMIT_RTTIME, RLIMIT_OFILE = 15, RLIMIT_NOFILE
RUSAGE_CHILDREN, RUSAGE_SELF, RUSAGE_THREAD = -1, 0, 1

struct_rusage = namedtuple(
    "struct_rusage",
    "ru_utime ru_stime ru_maxrss ru_ixrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap ru_inblock ru_oublock "
    "ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw",
)
_limits = {RLIMIT_STACK: (8 << 20, RLIM_INFINITY), RLIMIT_NOFILE: (1024, 1 << 20)}
# What the interpreter takes before a script runs, in KiB.
_BASE_MEMORY = 13 << 10


def getrlimit(resource: int, /) -> tuple[int, int]:
    if resource not in range(16):
        raise ValueError("invalid resource specified")
    return _limits.get(resource, (RLIM_INFINITY, RLIM_INFINITY))


def setrlimit(resource: int, limits: tuple[int, int], /) -> None:
    getrlimit(resource)
    if len(limits := tuple(limits)) != 2:  # type: ignore[assignment]
        raise ValueError("expected a tuple of 2 integers")
    soft, hard = limits
    if soft % 2**64 > hard % 2**64:
        raise ValueError("current limit exceeds maximum limit")
    _limits[resource] = (soft, hard)


def getrusage(who: int, /) -> struct_rusage:
    if who not in (RUSAGE_CHILDREN, RUSAGE_SELF, RUSAGE_THREAD):
        raise ValueError("invalid who parameter")
    seconds, memory = (0.0, 0) if who == RUSAGE_CHILDREN else (time.process_time(), _BASE_MEMORY)
    return struct_rusage(seconds, 0.0, memory, *[0] * 13)


def getpagesize() -> int:
    return 1 << 16

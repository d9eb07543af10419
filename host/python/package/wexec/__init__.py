"""Runs code that you do not trust, and always comes back with a verdict.

    import wexec

    with wexec.Pool() as pool:
        python = pool.python(timeout=2, memory="64MiB")
        print(python.eval("sum(numbers)", inputs={"numbers": [1, 2, 3]}))

A `Pool` keeps confined worker processes. It loads WebAssembly modules and Python or JavaScript scripts as `Plugin`s.
Each call is a job, which gets a fresh sandbox and ends in exactly one `Outcome`.
"""

from . import _native
from ._api._interpreter import Interpreter, Repl
from ._api._loading import PluginOptions, Secret
from ._api._plugin import Instance, Plugin
from ._api._pool import Pool, Quota
from ._api._session import Session
from ._api._team import Each, Kept, Team
from ._data._info import Confinement, FunctionInfo, ModuleInfo, Stats, TenantStats
from ._data._options import JobOptions, Limits
from ._data._outcome import (
    Cancelled,
    CpuLimit,
    Crashed,
    DiskLimit,
    Error,
    Exit,
    FuelLimit,
    InternalError,
    InvalidInput,
    InvalidOutput,
    JobError,
    LoadError,
    MemoryLimit,
    Outcome,
    OutputLimit,
    Panic,
    StackOverflow,
    StateLost,
    Step,
    Timeout,
    Trap,
    Usage,
)
from ._native import PoolError, QueueFull
from ._services._host import HostCall, Stop, current_call
from ._waiting._future import Future

__version__ = _native.VERSION

__all__ = [
    "Cancelled",
    "Confinement",
    "CpuLimit",
    "Crashed",
    "DiskLimit",
    "Each",
    "Error",
    "Exit",
    "FuelLimit",
    "FunctionInfo",
    "Future",
    "HostCall",
    "Instance",
    "InternalError",
    "Interpreter",
    "InvalidInput",
    "InvalidOutput",
    "JobError",
    "JobOptions",
    "Kept",
    "Limits",
    "LoadError",
    "MemoryLimit",
    "ModuleInfo",
    "Outcome",
    "OutputLimit",
    "Panic",
    "Plugin",
    "PluginOptions",
    "Pool",
    "PoolError",
    "QueueFull",
    "Quota",
    "Repl",
    "Secret",
    "Session",
    "StackOverflow",
    "StateLost",
    "Stats",
    "Step",
    "Stop",
    "Team",
    "TenantStats",
    "Timeout",
    "Trap",
    "Usage",
    "current_call",
]

# Tracebacks and `help` show the names that users import.
for _name in __all__:
    globals()[_name].__module__ = __name__

"""What a pool tells of itself and of a module."""

from __future__ import annotations

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class FunctionInfo:
    """A function that a module exports. `input` is `"value"`, `"bytes"` or `"none"`."""

    name: str
    input: str
    signature: str
    doc: str
    callable: bool = True


@dataclass(frozen=True)
class ModuleInfo:
    """What a module is and what it needs, with the fields of `wexec inspect --json`."""

    kind: str
    abi_version: int | None
    functions: list[FunctionInfo]
    has_init: bool
    host_functions: list[str]
    wasi: list[str]
    initial_memory: int
    unmet_imports: list[str]


def parse_module_info(text: str) -> ModuleInfo:
    fields = json.loads(text)
    return ModuleInfo(**{**fields, "functions": [FunctionInfo(**function) for function in fields["functions"]]})


@dataclass(frozen=True)
class TenantStats:
    """One tenant's part of the `Stats`. `cpu` and `time_queued` are seconds, over its jobs that have ended."""

    busy: int
    queued: int
    outcomes: dict[str, int]
    cpu: float
    time_queued: float


@dataclass(frozen=True)
class Stats:
    """A pool at one moment."""

    workers: list[int]
    """The process id of each live worker, those of instances and teams included."""
    busy: int
    """How many workers have a job."""
    queued: int
    """How many jobs have neither started nor ended."""
    starts: int
    """How many workers have been started."""
    restarts: int
    """How many workers have died or had to be killed."""
    compilations: int
    """How many modules have been compiled, rather than found in memory or in the cache."""
    cache_hits: int
    """How many modules have been found in the cache on disk."""
    outcomes: dict[str, int]
    """How many jobs have ended with each status."""
    tenants: dict[str | None, TenantStats]
    """By name. `None` stands for the plugins that name no tenant."""


def parse_stats(text: str) -> Stats:
    fields = json.loads(text)
    return Stats(**{**fields, "tenants": {name: TenantStats(**tenant) for name, tenant in fields["tenants"]}})


@dataclass(frozen=True)
class Confinement:
    """How workers are confined on this machine.

    `layers` has each layer that wexec uses on this operating system, and whether it is on. `landlock` is the version of
    that layer's ABI, if the kernel has it.
    """

    landlock: int | None
    seccomp: bool
    pagemap_scan: bool
    layers: dict[str, bool] = field(default_factory=dict, compare=False)

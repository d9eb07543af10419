"""Keeps the generators of the standard library from giving every job of a snapshot the same numbers."""

import functools
from typing import Any

# Each generator that a job must not inherit, by its id: that of the module `random`, and those that preloaded modules
# have made. One for which a seed has been chosen is left out.
unseeded: dict[int, Any] = {}
# Those that the next job has to seed.
due: list[Any] = []
tempfile_modules: list[Any] = []
is_preloading = False
# Whether modules are being preloaded, or a top level is running.
is_before_snapshot = False


def watch_random(module: Any) -> None:
    original, shared = module.Random.seed, module._inst

    @functools.wraps(original)
    def seed(self: Any, a: object = None, version: int = 2) -> None:
        if a is not None:
            unseeded.pop(id(self), None)
        elif is_preloading or self is shared:
            unseeded[id(self)] = self
        original(self, a, version)

    unseeded[id(shared)] = shared
    module.Random.seed = seed
    module.seed = shared.seed


def before_snapshot() -> None:
    global is_before_snapshot
    is_before_snapshot = False
    due[:] = unseeded.values()
    for module in tempfile_modules:
        # It makes a new generator when it next needs a name.
        module._name_sequence = None


def after_snapshot() -> None:
    while due:
        due.pop().seed()

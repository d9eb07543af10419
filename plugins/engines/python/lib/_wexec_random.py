"""Keeps the generators of the standard library from giving every job of a snapshot the same numbers."""

import functools
from collections.abc import Callable
from typing import Any

# The `seed` of each `random` module that has been imported, unless the script has chosen a seed for it.
unseeded: list[Callable[[], None]] = []
# Those that the next job has to call.
due: list[Callable[[], None]] = []
tempfile_modules: list[Any] = []


def watch_random(module: Any) -> None:
    """Jobs keep a seed that the top level has chosen."""
    original = module.seed

    @functools.wraps(original)
    def seed(a: object = None, version: int = 2) -> None:
        unseeded[:] = [other for other in unseeded if other is not original] + [original] * (a is None)
        original(a, version)

    unseeded.append(original)
    module.seed = seed


def before_snapshot() -> None:
    due[:] = unseeded
    for module in tempfile_modules:
        # It makes a new generator when it next needs a name.
        module._name_sequence = None


def after_snapshot() -> None:
    while due:
        due.pop()()

"""Finds the objects of a job that have finalizers, without the cost of touching those of its snapshot."""

import functools
import gc
from _wexec import having_finalizers
from collections.abc import Callable
from gc import collect, freeze, get_objects

# The collector lists frozen objects last, from this one on. It is `None` once the script has frozen or thawed any.
first_frozen: object = None


def prepare() -> None:
    """Freezes the objects of the engine itself."""
    global first_frozen
    gc.freeze, gc.unfreeze = watched(gc.freeze), watched(gc.unfreeze)
    collect()
    first_frozen = get_objects()[0]
    freeze()


def watched(function: Callable[[], None]) -> Callable[[], None]:
    @functools.wraps(function)
    def call() -> None:
        global first_frozen
        first_frozen = None
        function()

    return call


def before_snapshot() -> None:
    """A job then never touches these objects only to look for garbage."""
    collect()
    freeze()


def with_finalizers() -> list[object]:
    return having_finalizers(first_frozen)

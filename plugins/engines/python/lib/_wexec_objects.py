"""Finds the objects of a job that have finalizers, without the cost of touching those of its snapshot."""

import _wexec_waits
import functools
import gc
from _wexec import having_finalizers, make_immortal
from collections import deque
from collections.abc import Callable
from gc import collect, freeze, get_objects, get_referents, is_tracked
from sys import _is_immortal
from types import CodeType, FunctionType, ModuleType
from typing import Any

# A container with more items is taken for data, and not searched for what its owner needs.
MAX_SEARCHED = 1000

# The collector lists frozen objects last, from this one on. It is `None` once the script has frozen or thawed any.
first_frozen: object = None


def prepare() -> None:
    """Freezes the objects of the engine itself."""
    global first_frozen
    gc.freeze, gc.unfreeze = watched(gc.freeze), watched(gc.unfreeze)
    collect()
    objects, mortal = get_objects(), {id(it) for it in having_finalizers(None)}
    first_frozen = objects[0]
    freeze()
    for it in objects:
        if id(it) not in mortal:
            stop_counting_references(it)


def stop_counting_references(it: object) -> None:
    """A job that uses `it` then does not write to its page, which would have to be restored."""
    make_immortal(it)
    for part in (it.co_consts, it.co_name, it.co_qualname) if type(it) is CodeType else get_referents(it):
        # The collector lists the others.
        if not is_tracked(part) and not _is_immortal(part):
            stop_counting_references(part)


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
    objects = having_finalizers(first_frozen)
    return _wexec_waits.threads.without_paused(objects) if _wexec_waits.threads else objects


def owners_first(objects: list[Any]) -> list[Any]:
    """Puts each before those that it holds, as counting references would. Where neither holds the other, the later one
    comes first."""
    if len(objects) < 2:
        return objects
    wanted, seen, owners_last = {id(it) for it in objects}, set(), []
    stack = [(it, False) for it in reversed(objects)]
    while stack:
        it, is_searched = stack.pop()
        if is_searched:
            owners_last.append(it)
        elif id(it) not in seen:
            seen.add(id(it))
            if id(it) in wanted:
                stack.append((it, True))
            stack += [(held, False) for held in get_referents(it) if may_lead_to_parts(held)]
    return owners_last[::-1]


def may_lead_to_parts(it: Any) -> bool:
    if issubclass(type(it), (type, ModuleType, FunctionType)) or not is_tracked(it):
        return False
    return type(it) not in (list, tuple, dict, set, frozenset, deque) or len(it) <= MAX_SEARCHED

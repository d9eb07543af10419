"""Hides from a script that the engine is a 32-bit build. Only a script whose source could tell pays for it."""

import bisect
import functools
import itertools
import re
import sys
from collections.abc import Callable
from typing import Any

TRUE_MAXSIZE, WIDE_MAXSIZE = sys.maxsize, 2**63 - 1
# Not a keyword, as in `lru_cache(maxsize=None)`.
READS_MAXSIZE = re.compile(r"maxsize(?!\s*=[^=])")
KEY = re.compile(r"key\s*=")
# The end of what comes before a `range` that may be searched.
BEFORE_RANGE = re.compile(r"(=|return|bisect\w*\()$")

# The globals of the script.
own: dict[str, Any] = {}
has_wide_search = False


def adapt_to(source: str, scope: dict[str, Any]) -> None:
    """Call this before `source` runs in `scope`."""
    global has_wide_search
    if "maxsize" in source and READS_MAXSIZE.search(source):
        widen_maxsize(scope)
    if not has_wide_search and ("bisect" in source or "bisect" in scope) and may_search_widely(source):
        has_wide_search = True
        left, right = widened(bisect.bisect_left, is_right=False), widened(bisect.bisect_right, is_right=True)
        vars(bisect).update(bisect_left=left, bisect_right=right, bisect=right)


def may_search_widely(source: str) -> bool:
    """Whether it has what a search needs to go beyond a list that fits in memory. One pattern for all would be slow."""
    before_ranges = (part.rstrip()[-24:] for part in source.split("range(")[:-1])
    return "__getitem__" in source or bool(KEY.search(source)) or any(map(BEFORE_RANGE.search, before_ranges))


def widen_maxsize(scope: dict[str, Any]) -> None:
    global own
    if "maxsize" in vars(sys):
        own = scope
        del sys.maxsize
        vars(sys)["__getattr__"] = attribute_of_sys
        vars(sys)["__dir__"] = lambda: [*vars(sys), "maxsize"]
        vars(itertools)["islice"] = islice


def attribute_of_sys(name: str) -> Any:
    if name == "maxsize":
        caller = sys._getframe(1)
        return WIDE_MAXSIZE if caller.f_globals is own or caller.f_code.co_filename == "<string>" else TRUE_MAXSIZE
    if name == "__all__":
        return ["maxsize", *(name for name in vars(sys) if not name.startswith("_"))]
    raise AttributeError(f"module 'sys' has no attribute '{name}'", name=name, obj=sys)


def narrowed(size: Any) -> Any:
    return TRUE_MAXSIZE if type(size) is int and TRUE_MAXSIZE < size <= WIDE_MAXSIZE else size


class islice(itertools.islice):  # type: ignore[type-arg]
    def __new__(cls, iterable: Any, /, *bounds: Any) -> Any:
        return super().__new__(cls, iterable, *map(narrowed, bounds))


def adapt_csv(csv: Any) -> None:
    original = csv.field_size_limit

    @functools.wraps(original)
    def field_size_limit(*args: Any, **kwargs: Any) -> Any:
        return original(*map(narrowed, args), **{name: narrowed(size) for name, size in kwargs.items()})

    csv.field_size_limit = field_size_limit


def length(items: Any) -> int:
    try:
        return len(items)
    except OverflowError:
        return (items[-1] - items[0]) // items.step + 1 if type(items) is range else int(items.__len__())


def widened(search: Callable[..., int], *, is_right: bool) -> Any:
    @functools.wraps(search)
    def wide(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
        if type(a) is list:
            return search(a, x, lo, hi, key=key)
        hi = length(a) if hi is None else hi
        if lo < 0 or max(lo, hi) <= TRUE_MAXSIZE and type(a) is not range:
            return search(a, x, lo, hi, key=key)
        while lo < hi:
            middle = (lo + hi) // 2
            item = a[middle] if key is None else key(a[middle])
            if not x < item if is_right else item < x:
                lo = middle + 1
            else:
                hi = middle
        return lo

    return staticmethod(wide)


def adapt_random(random: Any) -> None:
    def choice(self: Any, seq: Any) -> Any:
        try:
            size = len(seq)
        except OverflowError:
            size = length(seq)
        if not size:
            raise IndexError("Cannot choose from an empty sequence")
        return seq[self._randbelow(size)]

    # `sample`, `choices` and `shuffle` ask once, so they can afford the slower `len`.
    random.len = length
    random.Random.choice = functools.wraps(random.Random.choice)(choice)
    random.choice = random._inst.choice

"""The `repr` of a value, of which no more is made than is shown."""

import sys
from collections.abc import Iterator
from typing import Any

BRACKETS: dict[type, tuple[str, str]] = {
    dict: ("{", "}"),
    frozenset: ("frozenset({", "})"),
    list: ("[", "]"),
    set: ("{", "}"),
    tuple: ("(", ")"),
}
# Writing a longer integer in decimal takes seconds.
MAX_BITS = 1 << 18
# What a frame of pandas gets in place of the 80 characters of a terminal.
FRAME_OPTIONS = ("display.max_columns", 50, "display.width", 200)


def display(value: object, limit: int) -> str:
    """It has at most `limit` characters, and an ellipsis."""
    parts, length = [], 0
    try:
        for part in pieces(value, limit, set()):
            parts.append(part)
            length += len(part)
            if length > limit:
                return "".join(parts)[:limit] + "…"
    except Exception as error:
        return f"<{type(value).__name__} object, whose repr raised {type(error).__name__}>"[:limit]
    return "".join(parts)


def whole(value: Any) -> str:
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    is_scalar = isinstance(value, getattr(numpy, "generic", ()))
    if is_scalar and value.dtype.kind in "biuf":
        return str(value)
    # With 0, which the step has then left as it was, pandas would leave out the columns that do not fit.
    if pandas and isinstance(value, getattr(pandas, "DataFrame", ())) and pandas.get_option("display.max_columns") == 0:
        with pandas.option_context(*FRAME_OPTIONS):
            return repr(value)
    return repr(value)


def pieces(value: Any, limit: int, ancestors: set[int]) -> Iterator[str]:
    kind = type(value)
    if kind in (str, bytes, bytearray):
        yield repr(value[:limit])
    elif kind is int and value.bit_length() > MAX_BITS:
        yield f"<int of {value.bit_length()} bits>"
    elif kind not in BRACKETS or not value:
        yield whole(value)
    elif id(value) in ancestors:
        yield "...".join(BRACKETS[kind])
    else:
        ancestors.add(id(value))
        yield BRACKETS[kind][0]
        for index, item in enumerate(value):
            yield ", " if index else ""
            yield from pieces(item, limit, ancestors)
            if kind is dict:
                yield ": "
                yield from pieces(value[item], limit, ancestors)
        yield ("," if kind is tuple and len(value) == 1 else "") + BRACKETS[kind][1]
        ancestors.remove(id(value))

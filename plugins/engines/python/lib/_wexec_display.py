"""The `repr` of a value, of which no more is made than is shown."""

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


def pieces(value: Any, limit: int, ancestors: set[int]) -> Iterator[str]:
    kind = type(value)
    if kind in (str, bytes, bytearray):
        yield repr(value[:limit])
    elif kind is int and value.bit_length() > MAX_BITS:
        yield f"<int of {value.bit_length()} bits>"
    elif kind not in BRACKETS or not value:
        yield repr(value)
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

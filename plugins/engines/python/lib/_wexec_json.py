"""JSON in and out, by the shortest way through the C parts of the `json` module."""

import json
from _wexec import repeated_key
from collections.abc import Callable
from typing import Any, NoReturn


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"`{name}` is not JSON")


def convert(value: Any) -> object:
    """A number of numpy's is a plain one, and anything else is refused."""
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == () and value.dtype.kind in "biuf":
        return float(value) if value.dtype.kind == "f" else value.item()
    raise TypeError(f"JSON cannot hold a value of type `{type(value).__name__}`")


def encoder(escape: Callable[[str], str]) -> Callable[[Any, int], list[str]]:
    make = json.encoder.c_make_encoder  # type: ignore[attr-defined]
    # With no set of markers, a cycle ends in `RecursionError`.
    made: Callable[[Any, int], list[str]] = make(None, convert, escape, None, ":", ",", False, False, False)
    return made


decoder = json.JSONDecoder(parse_constant=refuse_constant)
scan = decoder.scan_once  # type: ignore[attr-defined]
as_text = encoder(json.encoder.encode_basestring)
as_ascii = encoder(json.encoder.encode_basestring_ascii)


def decode(data: bytes) -> Any:
    text = data.decode()
    try:
        value, end = scan(text, 0)
        if end == len(text):
            return value
    except StopIteration:
        pass
    # This allows white space around the value, and says what else is wrong.
    return decoder.decode(text)


def encode(value: object) -> bytes:
    try:
        text = "".join(as_text(value, 0))
    except RecursionError:
        raise ValueError("it contains itself, or is nested too deeply") from None
    try:
        data = text.encode()
    except UnicodeEncodeError:
        # Half of a surrogate pair can only be written as an escape.
        data = "".join(as_ascii(value, 0)).encode()
    if (key := repeated_key(data)) is not None:
        raise TypeError(f'a dict has two keys that JSON writes as "{key.decode()}"')
    return data

"""How values cross between Python and a guest: `bytes` as they are, and all else as JSON."""

import json
import math
from typing import Any, NoReturn

BYTES = (bytes, bytearray, memoryview)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"`{name}` is not JSON")


_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder(parse_constant=_refuse_constant).decode


def encode(value: object, name: str, takes_bytes: bool = False) -> bytes:
    """`name` is what an error calls the value. Where bytes are wanted, a string gives its UTF-8."""
    if isinstance(value, BYTES):
        return bytes(value)
    if takes_bytes and value is None:
        return b""
    return encode_json(value, name, as_text=takes_bytes)


def encode_json(value: object, name: str, as_text: bool = False) -> bytes:
    try:
        return str.encode(value if as_text and isinstance(value, str) else _to_json(value))
    except (TypeError, ValueError, RecursionError) as error:
        try:
            fault = _find_fault(value, [name], set()) or f"{name} is not JSON: {error}"
        except RecursionError:
            fault = f"{name} is nested too deeply for JSON"
        raise TypeError(fault) from None


def decode(data: bytes) -> Any:
    """Raises `ValueError` if it is not JSON, or is more than Python reads."""
    try:
        return _from_json(data.decode())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _find_fault(value: object, path: list[object], ancestors: set[int]) -> str | None:
    """Says where the first thing is that JSON cannot hold. `path` is a name, and then keys."""

    def fault(what: str) -> str:
        return f"{path[0]}{''.join(f'[{key!r}]' for key in path[1:])} {what}, which JSON cannot hold"

    if not isinstance(value, (dict, list, tuple)):
        what = _describe_fault(value)
        return what and fault(f"is {what}")
    if id(value) in ancestors:
        return fault("contains itself")
    ancestors.add(id(value))
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if what := _describe_fault(key):
            return fault(f"has a key that is {what}")
        path.append(key)
        if found := _find_fault(item, path, ancestors):
            return found
        path.pop()
    ancestors.remove(id(value))
    return None


def _describe_fault(value: object) -> str | None:
    if isinstance(value, float):
        return None if math.isfinite(value) else str(value)
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            return "a string with half of a surrogate pair"
        return None
    return None if value is None or isinstance(value, int) else f"of type {type(value).__name__}"

"""How values cross between Python and a guest: `bytes` as they are, and all else as JSON, which may be rich.

`json` does the common case. Slower code takes over for long integers, keys of mixed types and whatever is wrong.
"""

import json
import math
import sys
from typing import Any, NoReturn

from .._native import is_plain
from . import _integers, _rich

BYTES = (bytes, bytearray, memoryview)

# Python's default limit. Up to here, the quadratic time of its own conversion does not matter.
_QUICK_DIGITS = 4300
# In bytes a second. Decoding rich values is several times as fast, unless their keys collide.
_SLOWEST_RATE = 1 << 20
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * (_integers.ALWAYS_ALLOWED_DIGITS + 1)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"`{name}` is not JSON")


# A plain value does not contain itself.
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder(parse_constant=_refuse_constant).raw_decode
_from_json_with_long_integers = json.JSONDecoder(parse_constant=_refuse_constant, parse_int=_integers.parse).raw_decode
# The first releases of 3.10 have no limit.
_max_digits = getattr(sys, "get_int_max_str_digits", lambda: 0)


class Encoded(bytes):
    """JSON that is ready to be sent."""


def encode_rich(value: object, name: str, takes_bytes: bool = False) -> bytes:
    """Like `encode`, for a script with rich values. No function of a script takes bytes."""
    return value if isinstance(value, Encoded) else _rich.encode(value, name)


def decode_rich(data: bytes) -> Any:
    """Raises `ValueError` if it is no rich value, or if its keys take far more time than its length explains."""
    return _rich.decode(data, seconds=1 + len(data) / _SLOWEST_RATE)


def encode(value: object, name: str, takes_bytes: bool = False) -> bytes:
    """`name` is what an error calls the value. Where bytes are wanted, a string gives its UTF-8."""
    if isinstance(value, BYTES):
        return bytes(value)
    if takes_bytes and value is None:
        return b""
    return encode_json(value, name, takes_bytes)


def encode_json(value: object, name: str, as_text: bool = False) -> bytes:
    if not is_plain(value):
        return _encode_slowly(value, name)
    try:
        return str.encode(value if as_text and isinstance(value, str) else _to_json(value))
    except (TypeError, ValueError, RecursionError):
        # This raises an error that names the place. If it finds none, the exception was a signal handler's.
        _encode_slowly(value, name)
        raise


def decode(data: bytes) -> Any:
    """Raises `ValueError` if it is not JSON, or is nested more deeply than Python reads."""
    text = data.decode().strip(" \t\n\r")
    try:
        if len(data) > _QUICK_DIGITS and not 0 < _max_digits() <= _QUICK_DIGITS and _has_long_number(data):
            value, end = _from_json_with_long_integers(text)
        else:
            try:
                value, end = _from_json(text)
            except ValueError:
                if not _has_long_number(data):
                    raise
                value, end = _from_json_with_long_integers(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if end != len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def _has_long_number(data: bytes) -> bool:
    return _LONG_NUMBER in data.translate(_DIGITS_AS_ZEROS)


def _encode_slowly(value: object, name: str) -> bytes:
    writer = _Writer(name)
    try:
        writer.write(value)
    except RecursionError:
        raise TypeError(f"{name} is nested too deeply for JSON") from None
    return "".join(writer.parts).encode()


class _Writer:
    """Writes what `json` would, with integers of any length. Its `TypeError` says where JSON cannot hold a value."""

    def __init__(self, name: str) -> None:
        self.parts: list[str] = []
        self._name = name
        self._path: list[object] = []
        self._ancestors: set[int] = set()

    def write(self, value: object) -> None:
        if not isinstance(value, (dict, list, tuple)):
            self.parts.append(self._scalar(value, "is"))
            return
        if id(value) in self._ancestors:
            self._refuse("contains itself")
        self._ancestors.add(id(value))
        is_object = isinstance(value, dict)
        self.parts.append("{" if is_object else "[")
        keys: dict[str, object] = {}
        for index, (key, item) in enumerate(value.items() if isinstance(value, dict) else enumerate(value)):
            if index:
                self.parts.append(",")
            if is_object:
                self._write_key(key, keys)
            self._path.append(key)
            self.write(item)
            self._path.pop()
        self.parts.append("}" if is_object else "]")
        self._ancestors.remove(id(value))

    def _write_key(self, key: object, earlier: dict[str, object]) -> None:
        text = self._scalar(key, "has a key that is")
        if not isinstance(key, str):
            text = f'"{text}"'
        if text in earlier:
            self._refuse(f"has the keys {_show(earlier[text])} and {_show(key)}", "which are the same in JSON")
        earlier[text] = key
        self.parts.append(f"{text}:")

    def _scalar(self, value: object, verb: str) -> str:
        if isinstance(value, str):
            try:
                str.encode(value)
            except UnicodeEncodeError:
                self._refuse(f"{verb} a string with half of a surrogate pair")
            return _to_json(value)
        if value is None or isinstance(value, bool):
            return "null" if value is None else "true" if value else "false"
        if isinstance(value, int):
            return _integers.spell(value)
        if isinstance(value, float):
            return float.__repr__(value) if math.isfinite(value) else self._refuse(f"{verb} {value}")
        self._refuse(f"{verb} of type {type(value).__name__}")

    def _refuse(self, what: str, why: str = "which JSON cannot hold") -> NoReturn:
        raise TypeError(f"{self._name}{''.join(f'[{_show(key)}]' for key in self._path)} {what}, {why}") from None


def _show(key: object) -> str:
    return _integers.spell(key) if type(key) is int else repr(key)

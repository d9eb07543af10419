"""Rich values as tagged JSON, as `docs/agents.md` specifies them. Both the host and the Python engine have this file.

Decoding makes only the few types that it names, and so runs no code of the writer's choosing.
"""

import binascii
import dataclasses
import datetime
import functools
import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

TAG = "$wexec"
MAX_DEPTH = 100
# Longer integers are written in hexadecimal, which takes linear time to read.
_PLAIN_INTEGER_BITS = 1024
_MAX_DIGITS = 640
# Comparing a longer integer with a `Decimal` takes quadratic time.
_MAX_KEY_BITS = 1 << 14
# What an item of a collection counts for in a budget, in which a character counts for 1.
_ITEM_COST = 16

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_MICROSECOND = datetime.timedelta(microseconds=1)


class CannotCross(TypeError):
    """A value has no rich form."""

    def __init__(self, why: str) -> None:
        self.place, self.why = "", why

    def __str__(self) -> str:
        return f"{self.place} {self.why}"


def _tagged(kind: str, value: object) -> dict[str, object]:
    return {TAG: kind, "value": value}


def _is_instance(value: object, module: str, name: str) -> bool:
    """A module that has not been imported has no instances."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


class _Writer:
    def __init__(self, budget: float) -> None:
        self._budget = budget

    def convert(self, value: Any, depth: int) -> object:
        if isinstance(value, str):
            self._spend(len(value))
            return value
        if value is None or isinstance(value, int) and value.bit_length() <= _PLAIN_INTEGER_BITS:
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else _tagged("float", json.dumps(value))
        if depth == MAX_DEPTH:
            raise CannotCross(f"contains itself, or is nested more than {MAX_DEPTH} deep")
        if isinstance(value, list):
            return self._items(value, depth)
        if isinstance(value, dict):
            return self._mapping(value, depth)
        for kind in (tuple, set, frozenset):
            if isinstance(value, kind):
                return _tagged(kind.__name__, self._items(value, depth))
        if dataclasses.is_dataclass(type(value)):
            return self._mapping({it.name: getattr(value, it.name) for it in dataclasses.fields(value)}, depth)
        if _is_instance(value, "pydantic", "BaseModel"):
            return self.convert(value.model_dump() if hasattr(value, "model_dump") else value.dict(), depth + 1)
        if _is_instance(value, "numpy", "generic") and value.dtype.kind in "biuf":
            return self.convert(float(value) if value.dtype.kind == "f" else value.item(), depth)
        # Those of pandas are subclasses. The nanoseconds of its NaT are NaN.
        is_time = isinstance(value, (datetime.datetime, datetime.timedelta))
        if is_time and any(getattr(value, name, 0) for name in ("nanosecond", "nanoseconds")):
            raise CannotCross("is NaT or has nanoseconds, and so has no rich form")
        return self._scalar(value)

    def _spend(self, cost: int) -> None:
        self._budget -= cost
        if self._budget < 0:
            raise CannotCross("is too large")

    def _at(self, key: object, value: object, depth: int) -> object:
        try:
            return self.convert(value, depth + 1)
        except CannotCross as error:
            error.place = f"[{key!r}]{error.place}"
            raise

    def _items(self, items: Any, depth: int) -> list[object]:
        self._spend(_ITEM_COST * len(items))
        return [self._at(index, item, depth) for index, item in enumerate(items)]

    def _mapping(self, mapping: dict[Any, object], depth: int) -> object:
        self._spend(_ITEM_COST * len(mapping))
        pairs = [(self.convert(key, depth + 1), self._at(key, item, depth)) for key, item in mapping.items()]
        if not all(isinstance(key, str) for key in mapping):
            return _tagged("map", pairs)
        return _tagged("object", pairs) if TAG in mapping else dict(pairs)

    def _scalar(self, value: object) -> object:
        if isinstance(value, int):
            self._spend(value.bit_length() // 4)
            return _tagged("int", format(int(value), "x"))
        if isinstance(value, (bytes, bytearray, memoryview)):
            self._spend(len(value) * 4 // 3)
            return _tagged("bytes", binascii.b2a_base64(bytes(value), newline=False).decode())
        if isinstance(value, datetime.datetime):
            zone = getattr(value.tzinfo, "key", None)
            return _tagged("datetime", datetime.datetime.isoformat(value)) | ({"zone": zone} if zone else {})
        if isinstance(value, (datetime.date, datetime.time)):
            return _tagged("date" if isinstance(value, datetime.date) else "time", value.isoformat())
        if isinstance(value, datetime.timedelta):
            return _tagged("duration", value // _MICROSECOND)
        for module, name in (("decimal", "Decimal"), ("uuid", "UUID")):
            if _is_instance(value, module, name):
                self._spend(len(text := str(value)))
                return _tagged(module, text)
        raise CannotCross(f"is of type {type(value).__name__}, which has no rich form")


_to_text = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_to_ascii = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


def encode(value: object, name: str = "the value", budget: float = math.inf) -> bytes:
    """Raises `CannotCross`, which calls the value `name`. `budget` is about how many bytes it may take."""
    try:
        plain = _Writer(budget).convert(value, 0)
    except CannotCross as error:
        error.place = f"{name}{error.place[:200]}"
        raise error.with_traceback(None) from None
    try:
        return _to_text(plain).encode()
    except UnicodeEncodeError:
        # Half of a surrogate pair can only be written as an escape.
        return _to_ascii(plain).encode()


@functools.cache
def _zone_names() -> set[str]:
    import zoneinfo

    return zoneinfo.available_timezones()


def _read_datetime(text: str, zone: object) -> datetime.datetime:
    """It keeps its bare offset if the zone is not known here, or has another offset at that time."""
    moment = datetime.datetime.fromisoformat(text.replace("Z", "+00:00"))
    if zone is None or zone not in _zone_names():
        return moment
    from zoneinfo import ZoneInfo

    in_zone = (moment.replace(tzinfo=ZoneInfo(str(zone)), fold=fold) for fold in (0, 1))
    return next((it for it in in_zone if it.utcoffset() == moment.utcoffset()), moment)


_FROM_TEXT: dict[str, Callable[[str], object]] = {
    "bytes": lambda text: __import__("base64").b64decode(text, validate=True),
    "date": datetime.date.fromisoformat,
    "decimal": lambda text: __import__("decimal").Decimal(text),
    "float": float,
    "int": lambda text: int(text, 16),
    "time": datetime.time.fromisoformat,
    "uuid": lambda text: __import__("uuid").UUID(text),
}


class _Reader:
    def __init__(self, seconds: float) -> None:
        self._deadline = time.thread_time() + seconds

    def convert(self, value: Any, depth: int, is_key: bool = False) -> object:
        """A key, or a member of a set, has to be hashable. So an array is then a tuple."""
        kind = type(value)
        if kind is not list and kind is not dict:
            return value
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        if kind is list:
            items = [self.convert(item, depth + 1, is_key) for item in value]
            return tuple(items) if is_key else items
        if TAG not in value:
            return {key: self.convert(item, depth + 1) for key, item in value.items()}
        result = self._tagged(value[TAG], value["value"], value.get("zone"), depth, is_key)
        if is_key and type(result) is int and result.bit_length() > _MAX_KEY_BITS:
            raise ValueError(f"a key has more than {_MAX_KEY_BITS} bits")
        return result

    def _tagged(self, tag: str, value: Any, zone: object, depth: int, is_key: bool) -> object:
        if type(value) is str and tag in _FROM_TEXT:
            return _FROM_TEXT[tag](value)
        if type(value) is str and tag == "datetime":
            return _read_datetime(value, zone)
        if type(value) is int and tag == "duration":
            return value * _MICROSECOND
        if type(value) is list and tag == "tuple":
            return tuple([self.convert(item, depth + 1, is_key) for item in value])
        if type(value) is list and tag in ("set", "frozenset"):
            members = _require_all({self.convert(item, depth + 1, True) for item in self._in_time(value)}, value)
            return frozenset(members) if is_key or tag == "frozenset" else members
        if type(value) is list and tag in ("map", "object"):
            pairs = self._in_time(value)
            return _require_all({self.convert(k, depth + 1, True): self.convert(v, depth + 1) for k, v in pairs}, value)
        raise ValueError(f"there is no tag {str(tag)[:40]!r} for a value of type {type(value).__name__}")

    def _in_time(self, items: Iterable[Any]) -> Iterator[Any]:
        """Keys that are chosen to collide would take quadratic time."""
        for index, item in enumerate(items):
            if index % 64 == 63 and time.thread_time() > self._deadline:
                raise ValueError("its keys take too long to hash")
            yield item


def _require_all(collection: Any, given: list[object]) -> Any:
    if len(collection) < len(given):
        raise ValueError("two of its keys are equal in Python")
    return collection


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"`{name}` is not JSON")


def _short_integer(digits: str) -> int:
    if len(digits) > _MAX_DIGITS:
        raise ValueError(f"an integer of more than {_MAX_DIGITS} digits has no tag")
    return int(digits)


_from_text = json.JSONDecoder(parse_constant=_refuse_constant).decode
_from_text_with_care = json.JSONDecoder(parse_constant=_refuse_constant, parse_int=_short_integer).decode


def untag(plain: object, seconds: float = math.inf) -> Any:
    """Turns parsed JSON into the value that it stands for. It raises `ValueError`, also after `seconds` of CPU time."""
    try:
        return _Reader(seconds).convert(plain, 0)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise ValueError(str(error)[:200] if type(error) is ValueError else repr(error)[:200]) from None


def decode(data: bytes, seconds: float = math.inf) -> Any:
    """Raises `ValueError` if it is not a rich value."""
    has_long_number = len(data) > _MAX_DIGITS and b"0" * (_MAX_DIGITS + 1) in data.translate(_DIGITS_AS_ZEROS)
    try:
        plain = (_from_text_with_care if has_long_number else _from_text)(data.decode())
        return untag(plain, seconds) if TAG.encode() in data else plain
    except RecursionError:
        raise ValueError("it is nested too deeply") from None

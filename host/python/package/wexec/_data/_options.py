"""Limits, and the other keywords of a job."""

from __future__ import annotations

import codecs
import io
import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import IO, Any, TypedDict

from .. import _native
from . import _values

Time = float | timedelta | str | None
Amount = int | str | None
StrPath = str | os.PathLike[str]
Handler = Callable[[_native.Request], None]


class JobLimits(TypedDict, total=False):
    """Each is a number (of seconds or bytes), a text such as `"64MiB"`, `"none"` to lift it, or `None` to inherit."""

    timeout: Time
    queue_timeout: Time
    cpu_time: Time
    fuel: Amount
    memory: Amount
    max_output: Amount
    max_disk: Amount
    max_input: Amount
    max_requests: Amount
    max_response: Amount


class Limits(JobLimits, total=False):
    """The limits of a pool or a plugin: those of a job, and these, which are fixed at load."""

    stack: Amount
    max_module: Amount
    init_timeout: Time
    compile_timeout: Time
    compile_memory: Amount


class MapOptions(JobLimits, total=False):
    retries: int
    data: object
    files: Mapping[str, bytes | str]
    collect: Sequence[str]
    profile: bool


class JobOptions(MapOptions, total=False):
    """The keywords of a call, for a typed wrapper to name."""

    stdout: IO[bytes] | IO[str] | None
    stderr: IO[bytes] | IO[str] | None


class CommandOptions(JobOptions, total=False):
    env: Mapping[str, str]


def require_known(given: Mapping[str, object], known: type) -> None:
    """`known` is the `TypedDict` of the keywords."""
    for name in given:
        if name not in known.__annotations__:
            if name in Limits.__annotations__:
                raise TypeError(f"`{name}` is fixed at load, so give it to the pool or the plugin")
            raise TypeError(f"unexpected keyword argument {name!r}; there are {', '.join(known.__annotations__)}")


def parse_limits(given: Mapping[str, object]) -> _native.Limits:
    """Reads those of the keywords that are limits."""
    return _native.Limits(
        [(name, _as_flag(name, it)) for name, it in given.items() if name in Limits.__annotations__ and it is not None]
    )


def _as_flag(name: str, value: object) -> str:
    if isinstance(value, timedelta):
        return f"{value.total_seconds()}s"
    if isinstance(value, bool) or not isinstance(value, (int, float, str)):
        raise TypeError(f"`{name}` is a number or a string, not {type(value).__name__}")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def require_count(name: str, value: object, most: int = 2**32 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"`{name}` is a whole number, not {type(value).__name__}")
    if not 0 <= value <= most:
        raise ValueError(f"`{name}` cannot be {value}")
    return value


def as_text(name: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a string, not {type(value).__name__}")
    return text


def as_bytes(name: str, value: object) -> bytes:
    if not isinstance(value, (str, *_values.BYTES)):
        raise TypeError(f"{name} must be bytes or a string, not {type(value).__name__}")
    return _values.encode(value, name, takes_bytes=True)


def as_texts(name: str, values: Iterable[object]) -> list[str]:
    if isinstance(values, (str, bytes)):
        raise TypeError(f"`{name}` is a list of strings, and not one string")
    return [as_text(f"{name}[{index}]", value) for index, value in enumerate(values)]


def as_pairs(name: str, mapping: object, convert: Callable[[str, object], Any] = as_text) -> list[tuple[str, Any]]:
    if not isinstance(mapping, Mapping):
        raise TypeError(f"`{name}` is a dict, not {type(mapping).__name__}")
    return [(as_text(f"a key of `{name}`", key), convert(f"{name}[{key!r}]", it)) for key, it in mapping.items()]


def parse_job(given: Mapping[str, Any], context: object, args: Iterable[object], stdin: Any) -> _native.Options:
    """`stdin` is a file to stream, or `None`."""
    writers = [_writer(name, given[name]) if given.get(name) is not None else None for name in ("stdout", "stderr")]
    extent = _extent(stdin)
    return _native.Options(
        limits=parse_limits(given),
        retries=require_count("retries", given.get("retries", 0)),
        files=as_pairs("files", given.get("files", {}), as_bytes),
        collect=as_texts("collect", given.get("collect", ())),
        profile=bool(given.get("profile")),
        args=as_texts("args", args),
        env=as_pairs("env", given.get("env", {})),
        streams=[None if stdin is None else _file_reader(stdin) if extent else _reader(stdin), *writers],
        stdin_extent=extent,
        context=context,
    )


def _answer(work: Callable[[bytes], bytes], request: _native.Request) -> None:
    try:
        request.reply(work(request.data()))
    except Exception as error:
        request.fail(repr(error))


def _is_text(file: object) -> bool:
    # The wrappers of `tempfile` are no `TextIOBase`.
    return isinstance(file, io.TextIOBase) or hasattr(file, "encoding")


def _extent(file: Any) -> tuple[int, int] | None:
    """The position and the length of a regular file that is open in binary mode."""
    raw = file.raw if type(file) in (io.BufferedReader, io.BufferedRandom) else file
    if type(raw) is not io.FileIO or raw.closed or not stat.S_ISREG(os.fstat(raw.fileno()).st_mode):
        return None
    file.flush()
    return file.tell(), os.fstat(raw.fileno()).st_size


def _file_reader(file: Any) -> Handler:
    def read(request: bytes) -> bytes:
        position, length = map(int, request.split())
        file.seek(position)
        return bytes(file.read(length))

    return partial(_answer, read)


def _reader(file: Any) -> Handler:
    # These return what there is, where `read` would wait for more.
    read = file.readline if _is_text(file) else getattr(file, "read1", file.read)
    return partial(_answer, lambda _: as_bytes("what `stdin` gives", read(1 << 16)))


def _writer(name: str, file: Any) -> Handler:
    if not hasattr(file, "write"):
        raise TypeError(f"`{name}` is a file to write to, not {type(file).__name__}")
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode if _is_text(file) else bytes

    def write(data: bytes) -> bytes:
        written = file.write(decode(data))
        while isinstance(file, io.RawIOBase) and (data := data[written:]):
            written = file.write(data)
        if hasattr(file, "flush"):
            file.flush()
        return b""

    return partial(_answer, write)

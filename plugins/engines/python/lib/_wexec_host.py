"""Calls of host functions: how arguments go out, and how replies and errors come back."""

import _wexec
import _wexec_json
from _wexec_abi import KEYWORDS, SPREAD, STRUCTURED_ERROR
from collections.abc import Callable
from typing import Any

# How the script's values travel.
encode: Callable[[object], bytes] = _wexec_json.encode
decode: Callable[[bytes], Any] = _wexec_json.decode
# In a session: each host function as steps see it, and whether one of them has stopped the running step.
in_session: dict[str, Callable[..., Any]] | None = None
is_stopped = False


class HostError(Exception):
    """A host function failed, or there is none of that name."""

    __module__ = "wexec"


class Stop(SystemExit):
    """A host function has ended the step. As a `SystemExit`, this passes through tasks and their loop at once."""

    __module__ = "wexec"


def use_rich_values() -> None:
    global encode, decode
    import _wexec_rich

    encode, decode = _wexec_rich.encode, _wexec_rich.decode


def pack(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[bytes, int]:
    """Returns the argument of a call, and its shape."""
    if is_stopped:
        raise Stop
    arguments = [*args, kwargs] if kwargs else [*args]
    is_array = len(arguments) != 1
    argument = (arguments or None) if is_array else arguments[0]
    return encode(argument), (SPREAD if is_array else 0) | (KEYWORDS if kwargs else 0)


def unpack(succeeded: int, reply: bytes) -> Any:
    if succeeded:
        return decode(reply)
    if (details := details_of(reply)) is None:
        raise HostError(reply.decode(errors="replace"))
    import _wexec_tools

    raise _wexec_tools.exception(details)


def details_of(error: bytes) -> dict[str, Any] | None:
    """Returns those of a structured error. If it is a stop, this raises that."""
    global is_stopped
    if in_session is None or not error or error[0] != STRUCTURED_ERROR:
        return None
    details: dict[str, Any] = _wexec_json.decode(error[1:])
    if "stop" in details:
        is_stopped = True
        raise Stop
    return details


def call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return unpack(*_wexec.call_host(name.encode(), *pack(args, kwargs)))

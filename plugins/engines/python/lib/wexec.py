"""What a script can ask of its host. Each host function is also an attribute of this module."""

import _wexec
import _wexec_abi
import _wexec_json
from collections.abc import Callable
from functools import partial
from typing import Any

__all__ = ["HostError", "call", "config", "host_functions"]


class HostError(Exception):
    """A host function failed, or there is none of that name."""


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a host function. Several arguments arrive as an array, and keyword arguments as one object at its end."""
    arguments = [*args, kwargs] if kwargs else args
    is_array = len(arguments) != 1
    argument = (arguments or None) if is_array else arguments[0]
    shape = (_wexec_abi.SPREAD if is_array else 0) | (_wexec_abi.KEYWORDS if kwargs else 0)
    succeeded, reply = _wexec.call_host(name.encode(), _wexec_json.encode(argument), shape)
    if not succeeded:
        raise HostError(reply.decode(errors="replace"))
    return _wexec_json.decode(reply)


def config(key: str, default: str | None = None) -> str | None:
    """Returns a setting of the plugin, as given by `--config`."""
    value = _wexec.config(key.encode())
    return default if value is None else value.decode()


def host_functions() -> list[str]:
    """Returns the names of the host functions."""
    names: list[str] = _wexec_json.decode(_wexec.fact(_wexec_abi.HOST_FUNCTIONS) or b"[]")
    return names


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in host_functions():
        raise AttributeError(f"there is no host function `{name}`")
    return partial(call, name)

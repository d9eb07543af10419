"""What a script can ask of its host. Each host function is also an attribute of this module."""

import _wexec
import _wexec_abi
import _wexec_host
import _wexec_json
from _wexec_host import HostError
from collections.abc import Callable
from functools import partial
from typing import Any

__all__ = ["HostError", "call", "config", "host_functions"]


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a host function. Several arguments arrive as an array, and keyword arguments as one object at its end."""
    return _wexec_host.call(name, args, kwargs)


def config(key: str, default: str | None = None) -> str | None:
    """Returns a setting of the plugin, as given by `--config`."""
    value = _wexec.config(key.encode())
    return default if value is None else value.decode()


def host_functions() -> list[str]:
    """Returns the names of the host functions."""
    if _wexec_host.in_session is not None:
        return [*_wexec_host.in_session]
    names: list[str] = _wexec_json.decode(_wexec.fact(_wexec_abi.HOST_FUNCTIONS) or b"[]")
    return names


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in host_functions():
        raise AttributeError(f"there is no host function `{name}`")
    return _wexec_host.in_session[name] if _wexec_host.in_session else partial(call, name)

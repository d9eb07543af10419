"""The keywords of a plugin."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, Literal, SupportsIndex

from .._data._options import Limits, as_pairs, as_text, as_texts, require_known
from .._services._host import HostFunctions, Reentry


class Secret:
    """A value that a guest may use in HTTP requests to `hosts`, and never sees."""

    __slots__ = ("_hosts", "_value")

    def __init__(self, value: str, *, hosts: Iterable[str]) -> None:
        self._value, self._hosts = as_text("a secret's value", value), as_texts("hosts", hosts)

    def __repr__(self) -> str:
        return f"Secret(..., hosts={self._hosts!r})"


def _as_secret(name: str, given: object) -> Secret:
    if not isinstance(given, Secret):
        raise TypeError(f"{name} must be a `wexec.Secret(value, hosts=[...])`, not {type(given).__name__}")
    return given


class PluginOptions(Limits, total=False):
    """The keywords of `Pool.load`, for a typed wrapper to name."""

    name: str | None
    config: Mapping[str, str]
    env: Mapping[str, str]
    dirs: Mapping[Any, str]
    dirs_rw: Mapping[Any, str]
    allow_hosts: Iterable[str]
    secrets: Mapping[str, Secret]
    http_ca: str | os.PathLike[str] | None
    http_proxy: str | None
    engine: str | None
    packages: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
    preload: Iterable[str]
    values: Literal["json", "rich"]
    scratch: str | None
    tenant: str | None
    reuse: bool
    prestart: bool
    seed: int | None
    clock: datetime | None
    host_functions: Mapping[str, Callable[..., object]]


class Settings:
    """All of them but the limits, as Rust reads them."""

    def __init__(self, given: PluginOptions, reentry: Reentry) -> None:
        require_known(given, PluginOptions)
        self.name, self.scratch, self.tenant = (_optional_text(given, key) for key in ("name", "scratch", "tenant"))
        self.config, self.env, self.dirs, self.dirs_rw = (
            as_pairs(key, given.get(key) or {}) for key in ("config", "env", "dirs", "dirs_rw")
        )
        self.allow_hosts = as_texts("allow_hosts", given.get("allow_hosts") or ())
        secrets = as_pairs("secrets", given.get("secrets") or {}, _as_secret)
        self.secrets = [(name, secret._value, secret._hosts) for name, secret in secrets]
        self.http_ca, self.http_proxy = (_optional_text(given, key) for key in ("http_ca", "http_proxy"))
        self.engine = _optional_text(given, "engine")
        packages = given.get("packages") or ()
        self.packages = as_texts("packages", [packages] if isinstance(packages, (str, os.PathLike)) else packages)
        self.preload = as_texts("preload", given.get("preload") or ())
        self.reuse, self.prestart = bool(given.get("reuse")), bool(given.get("prestart"))
        self.seed, self.clock = _as_seed(given.get("seed")), _as_microseconds(given.get("clock"))
        if (values := given.get("values", "json")) not in ("json", "rich"):
            raise ValueError(f"`values` is 'json' or 'rich', not {values!r}")
        self.has_rich_values = values == "rich"
        self.functions = HostFunctions(reentry, self.has_rich_values)
        self.functions.add(given.get("host_functions") or {})
        self.host_functions = [(name, self.functions.handler(name)) for name in self.functions.functions]


def _optional_text(given: Mapping[str, object], key: str) -> str | None:
    return None if given.get(key) is None else as_text(f"`{key}`", given[key])


def _as_seed(seed: object) -> int | None:
    if seed is None:
        return None
    if not isinstance(seed, SupportsIndex):
        raise TypeError(f"`seed` is an integer, not {type(seed).__name__}")
    if not 0 <= (number := seed.__index__()) < 2**64:
        raise ValueError(f"`seed` is from 0 to 2**64 - 1, not {number}")
    return number


def _as_microseconds(clock: object) -> int | None:
    """A time without a zone is in UTC, as the guest's own is."""
    if clock is None:
        return None
    if not isinstance(clock, datetime):
        raise TypeError(f"`clock` is a `datetime`, not {type(clock).__name__}")
    since = clock.replace(tzinfo=clock.tzinfo or timezone.utc) - datetime.fromtimestamp(0, timezone.utc)
    if since < timedelta():
        raise ValueError(f"`clock` cannot be before 1970, as {clock} is")
    return since // timedelta(microseconds=1)

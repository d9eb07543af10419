"""What a plugin shares with its instances and teams."""

from __future__ import annotations

from typing import Any

from .. import _native
from .._data import _values
from .._data._info import parse_module_info
from .._data._outcome import Outcome
from .._services._host import HostFunctions, current
from .._waiting._future import Unfinished


class Module:
    def __init__(self, unfinished: Unfinished, plugin: _native.Plugin, host_functions: HostFunctions) -> None:
        self.pool, self.unfinished, self.host_functions = unfinished.pool, unfinished, host_functions
        self.name, self.info, self.limits = plugin.name(), parse_module_info(plugin.info()), plugin.limits()
        self.takes_bytes = plugin.takes_bytes
        host_functions.kind = self.info.kind
        if saved := plugin.saved_kind():
            host_functions.is_rich = saved[2]
        self.is_rich = host_functions.is_rich
        self.encode = _values.encode_rich if self.is_rich else _values.encode

    def outcome(self, raw: _native.RawOutcome, index: int = 0) -> Outcome:
        return Outcome(raw, index, self.is_rich)

    def result(self, raw: _native.RawOutcome) -> Any:
        return self.outcome(raw).result()

    def enter(self, instance: object) -> None:
        """Raises if a job for `instance`, or with `None` for one of the pool's workers, could never run."""
        self.pool.require_open()
        call = current.get()
        if call is not None:
            self.host_functions.reentry.check_job(call, instance)

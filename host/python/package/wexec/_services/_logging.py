"""Passes log records on: a guest's to the logger `wexec.guest`, and a pool's own to `wexec`."""

import json
import logging

from .. import _native

_pool = logging.getLogger("wexec")
_guest = logging.getLogger("wexec.guest")


def read_levels() -> None:
    """A guest is told at load what to send. It sends `INFO` in any case, for a logger that is set up later."""
    _native.set_log_levels(min(_pool.getEffectiveLevel(), logging.INFO), min(_guest.getEffectiveLevel(), logging.INFO))


def _log_pool(record: bytes) -> None:
    level, fields = json.loads(record)
    message = fields.pop("message")
    _pool.log(level, "%s", " ".join([message, *(f"{key}={value}" for key, value in fields.items())]))


def _log_guest(request: _native.Request) -> None:
    level, fields = json.loads(request.data())
    extra = {"plugin": fields["module"], "tenant": fields.get("tenant"), "job": int(fields["job"])}
    _guest.log(level, "%s", fields["message"], extra=extra)
    request.reply(b"")


_native.forward_logs(_log_pool, _log_guest)

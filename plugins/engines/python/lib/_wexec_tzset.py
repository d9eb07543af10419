"""Gives `time` its `tzset`. Nothing else about time zones is loaded until `TZ` is set."""

import time
from os import environ

# The value of `TZ` that local time follows now.
current: bytes | None = None
variables: dict[bytes, bytes] = environ._data  # type: ignore[attr-defined]


def tzset() -> None:
    """Makes local time follow the environment variable `TZ`."""
    global current
    if (wanted := variables.get(b"TZ")) != current:
        import _wexec_zones

        _wexec_zones.set_local((wanted or b"").decode(errors="surrogateescape"))
        current = wanted


tzset.__module__ = "time"
time.tzset = tzset

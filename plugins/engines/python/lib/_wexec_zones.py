"""The time zone database inside the engine, for `zoneinfo` and for local time."""

import _wexec
import functools
import io
import re
import time
from typing import Any

# `zones.rs` in the linker writes the parts.
PARTS = 16
# Where Linux keeps the same files.
SYSTEM_FOLDER = "/usr/share/zoneinfo/"
YEAR = 31_557_600
NAME = r"[A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>"
OFFSET = r"[+-]?\d+(?::\d+){0,2}"
# glibc takes the dates of the United States for a rule that has none.
DEFAULT_DATES = ",M3.2.0,M11.1.0"


def part(number: int) -> dict[str, bytes]:
    zones: dict[str, bytes] = __import__(f"_wexec_zones_{number}").ZONES
    return zones


def find(name: str) -> bytes | None:
    """Returns a zone's TZif file."""
    return part(sum(map(ord, name)) % PARTS).get(name)


def serve(zoneinfo: Any) -> None:
    """Puts these zones after the folders of `TZPATH`, and before the package `tzdata`."""
    load_elsewhere, list_elsewhere = zoneinfo._common.load_tzdata, zoneinfo.available_timezones

    def load_tzdata(key: str) -> Any:
        file = find(key)
        return load_elsewhere(key) if file is None else io.BytesIO(file)

    @functools.wraps(list_elsewhere)
    def available_timezones() -> Any:
        return list_elsewhere().union(*map(part, range(PARTS)))

    zoneinfo._common.load_tzdata = load_tzdata
    zoneinfo.available_timezones = zoneinfo._tzpath.available_timezones = available_timezones


def read_granted(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read(1 << 20)
    except OSError:
        return None


def file_of_rule(rule: str) -> bytes:
    """Returns a TZif file with no transitions, in which a POSIX rule holds for all time."""
    counts = bytes(16) + (1).to_bytes(4) + (4).to_bytes(4)
    block = b"TZif3" + bytes(15) + counts + bytes(6) + b"UTC\0"
    return block + block + f"\n{rule}\n".encode()


def set_rule(text: str) -> None:
    """As in glibc, text that is not a rule means UTC, under the name that it starts with."""
    found = re.match(f"({NAME})(?:({OFFSET})(?:((?:{NAME})(?:{OFFSET})?)(,.+)?)?)?", text, re.ASCII)
    if found is None:
        _wexec.set_zone(b"")
        return
    name, offset, summer, dates = found.groups()
    # The driver holds names of up to seven characters.
    rule = (name if name.startswith("<") else name[:7]) + (offset or "0")
    if summer:
        rule += summer + (dates or DEFAULT_DATES)
    if not rule.isascii() or not _wexec.set_zone(file_of_rule(rule)):
        raise ValueError(f"wexec cannot use TZ={text!r}: it is neither the name of a zone nor a valid POSIX rule")


def set_local(setting: str) -> None:
    """Takes a value of `TZ`, which is the name of a zone, the path of its file, or a POSIX rule."""
    setting = setting.removeprefix(":")
    file = read_granted(setting) if setting.startswith("/") else None
    file = file or find(setting.removeprefix(SYSTEM_FOLDER))
    if not (file and _wexec.set_zone(file)):
        set_rule(setting)
    new_year = int(time.time()) // YEAR * YEAR
    seasons = time.localtime(new_year), time.localtime(new_year + YEAR // 2)
    winter, summer = sorted(seasons, key=lambda season: season.tm_gmtoff)
    vars(time).update(
        timezone=-winter.tm_gmtoff,
        altzone=-summer.tm_gmtoff,
        daylight=int(winter.tm_gmtoff != summer.tm_gmtoff),
        tzname=(winter.tm_zone, summer.tm_zone),
    )

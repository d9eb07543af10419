"""Rich values cross both ways, and reading what a guest has written is bounded."""

import dataclasses
import math
import random
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest
import wexec
from wexec._data import _rich


def scalar(draw):
    moment = datetime(1, 1, 2) + timedelta(microseconds=draw.randrange(315 * 10**15))
    offset = timezone(timedelta(seconds=draw.randrange(-80_000, 80_000)))
    return draw.choice(
        [
            None,
            draw.random() < 0.5,
            draw.randrange(-9, 9),
            draw.choice([-1, 1]) * draw.getrandbits(draw.choice([53, 54, 64, 1024, 1025, 5000])),
            draw.choice([0.5, -0.0, 1e-300, 1.5e20, math.inf, -math.inf, math.nan]),
            draw.choice(["", "tea", "$wexec", "__proto__", "é😀\0\n", "1" * 700]),
            draw.randbytes(draw.randrange(5)),
            moment.replace(tzinfo=draw.choice([None, offset, timezone.utc])),
            datetime(2024, 11, 3, 1, 30, tzinfo=ZoneInfo("America/New_York"), fold=draw.randrange(2)),
            moment.date(),
            moment.time().replace(tzinfo=draw.choice([None, offset])),
            timedelta(microseconds=draw.randrange(-(10**19), 10**19)),
            Decimal(draw.choice(["3.50", "-0", "1E+400", "Infinity"])),
            UUID(int=draw.getrandbits(128)),
        ]
    )


def key(draw, depth):
    if depth and draw.random() < 0.3:
        return draw.choice([tuple, frozenset])(key(draw, depth - 1) for _ in range(draw.randrange(3)))
    # NaN equals nothing, and a `Map` has no -0.
    return next(it for it in iter(lambda: scalar(draw), ...) if repr(it) not in ("nan", "-0.0"))


def value(draw, depth=3):
    count, kind = draw.randrange(4), draw.randrange(9 if depth else 1)
    if kind < 4:
        return scalar(draw)
    if kind == 4:
        return draw.choice([set, frozenset])(key(draw, depth - 1) for _ in range(count))
    if kind < 7:
        return draw.choice([list, tuple])(value(draw, depth - 1) for _ in range(count))
    keys = [key(draw, 1) if kind == 7 else draw.choice(["a", "$wexec", "value", "__proto__"]) for _ in range(count)]
    return {it: value(draw, depth - 1) for it in keys}


def exactly(it):
    """Unlike `==`, this tells `1` from `True`, and does not tell NaN from NaN."""
    if isinstance(it, dict):
        return "dict", sorted(map(exactly, it.items()))
    if isinstance(it, (list, tuple, set, frozenset)):
        return type(it).__name__, (list if isinstance(it, (list, tuple)) else sorted)(map(exactly, it))
    return "scalar", [(hex(it) if type(it) is int else repr(it), [])]


def test_seeded_values_go_through_each_language_and_come_back(pool, language):
    seen = []
    session = pool.session(language, host_functions={"echo": lambda it: seen.append(it) or it})
    draw = random.Random(27)
    for _ in range(400):
        sent = value(draw)
        step = session.run_code("echo(it)", {"it": sent})
        assert step.ok and exactly(step.output) == exactly(seen.pop()) == exactly(sent), step.text


def test_javascript_has_its_own_types_for_them(pool):
    session = pool.session("javascript")
    inputs = {"b": b"a", "d": date(2024, 3, 9), "m": {1: 2}, "s": {1}, "n": 2**70, "p": Decimal("1.5"), "t": time(1)}
    code = "[b, d, m, s, n].map((it) => it.constructor.name).concat(d.toISOString(), p * 2, `${p} at ${t}`)"
    names = ["Uint8Array", "Date", "Map", "Set", "BigInt"]
    assert session.eval(code, inputs) == [*names, "2024-03-09T00:00:00.000Z", 3, "1.5 at 01:00:00"]
    made = session.eval(
        "[Buffer.from('a'), new Date(5), new Map([[[1], 2n]]), new Set([new Set([1])]), { a: undefined }]"
    )
    assert made == [b"a", datetime(1970, 1, 1, 0, 0, 0, 5000, timezone.utc), {(1,): 2}, {frozenset([1])}, {}]


@dataclasses.dataclass
class Cup:
    filled: date


class Order(pydantic.BaseModel):
    price: Decimal


def test_any_script_can_have_them(pool, language):
    source = {
        "python": "import wexec\ndef f(it): return [it, wexec.g(it)]",
        "javascript": "exports.f = (it) => [it, wexec.g(it)]",
    }
    script = pool.script(
        language, source[language], values="rich", host_functions={"g": lambda it: (type(it).__name__,)}
    )
    assert script.call("f", b"tea") == [b"tea", ("bytes",)]
    results = [it.output[0] for it in script.map("f", [Cup(date.min), Order(price="3.50")])]
    assert results == [{"filled": date.min}, {"price": Decimal("3.50")}]
    assert script.submit("f", {1}).result() == script.instance().call("f", {1}) == [{1}, ("set",)]
    with pytest.raises(TypeError, match=r"input\['a'\]\[1\] is of type object, which has no rich form"):
        script.call("f", {"a": [0, object()]})
    assert getattr(pool, language)(values="rich").eval("it", {"it": {1: b""}}) == {1: b""}
    with pytest.raises(wexec.LoadError, match="only a script"):
        pool.load(b"(module)", values="rich")


def tagged(kind, json):
    return b'{"$wexec":"%b","value":%b}' % (kind, json)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"[" * 200 + tagged(b"set", b"[]") + b"]" * 200, "nested"),
        (b"[" * 1_000_000, "nested"),
        (b"9" * 1000, "digits"),
        (tagged(b"pickle", b'"x"'), "no tag 'pickle'"),
        (tagged(b"set", b"[{}]"), "unhashable"),
        (tagged(b"set", b"[%b]" % tagged(b"int", b'"%b"' % (b"f" * 5000))), "bits"),
        (tagged(b"set", b"[%b]" % tagged(b"decimal", b'"sNaN"')), "hash"),
        (tagged(b"map", b"[1]"), "unpack"),
        (tagged(b"duration", b"9" * 30), "Overflow"),
        (tagged(b"bytes", b'"?"'), "base64"),
        (b'{"$wexec":[]}', "value"),
    ],
    ids=range(11),
)
def test_what_is_no_rich_value_is_refused(data, reason):
    with pytest.raises(ValueError, match=reason):
        _rich.decode(data)


def test_keys_that_collide_are_refused_and_a_zone_is_only_looked_up(pool):
    zoned = b'{"$wexec":"datetime","value":"2024-01-01T00:00:00Z","zone":"../../etc/passwd"}'
    assert _rich.decode(zoned).tzinfo == timezone.utc
    source = "export const f = () => new Set(Array.from({ length: 200_000 }, (_, i) => BigInt(i) * (2n ** 61n - 1n)))"
    assert "too long to hash" in pool.script("javascript", source, values="rich").run_function("f").error

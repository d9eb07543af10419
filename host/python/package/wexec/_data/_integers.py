"""Integers of any length, to and from their digits.

`int` and `str` refuse long ones, since they take quadratic time. These functions halve a number again and again, and
leave the long multiplications to `decimal`, which does them in nearly linear time.
"""

import decimal
from decimal import Decimal
from functools import cache

# `sys.set_int_max_str_digits` cannot forbid this many digits, and a number of this many bits has fewer.
ALWAYS_ALLOWED_DIGITS = 640
_SHORT_BITS = 2048
# Up to here, `int` multiplies faster than `decimal` splits.
_MEDIUM_BITS = 1 << 20


def _exact_context() -> decimal.Context:
    return decimal.Context(decimal.MAX_PREC, decimal.ROUND_DOWN, decimal.MIN_EMIN, decimal.MAX_EMAX, clamp=0, traps=[])


def parse(text: str) -> int:
    """Reads an integer of JSON."""
    if len(text) <= ALWAYS_ALLOWED_DIGITS:
        return int(text)
    if text[0] == "-":
        return -parse(text[1:])
    exact = _exact_context()
    power, power_of_five = cache(exact.power), cache(lambda exponent: 5**exponent)

    def from_digits(digits: str) -> int:
        if len(digits) <= ALWAYS_ALLOWED_DIGITS:
            return int(digits)
        half = len(digits) // 2
        high: int = from_digits(digits[:-half]) * power_of_five(half) << half
        return high + from_digits(digits[-half:])

    def from_decimal(number: Decimal, bits: int) -> int:
        if bits <= _MEDIUM_BITS:
            return from_digits(f"{number:f}")
        half = bits // 2
        # To divide by a power of 2 is to multiply by that of 5 and move the point.
        high = exact.to_integral_value(exact.scaleb(exact.multiply(number, power(5, half)), -half))
        low = exact.subtract(number, exact.multiply(high, power(2, half)))
        return from_decimal(high, bits - half) << half | from_decimal(low, half)

    return from_decimal(Decimal(text), len(text) * 10 // 3 + 1)


def spell(number: int) -> str:
    """Writes an integer for JSON."""
    if number.bit_length() <= _SHORT_BITS:
        return int.__repr__(number)
    exact = _exact_context()
    power = cache(exact.power)

    def to_decimal(part: int, bits: int) -> Decimal:
        if bits <= _SHORT_BITS:
            return Decimal(part)
        half = bits // 2
        high, low = to_decimal(part >> half, bits - half), to_decimal(part & (1 << half) - 1, half)
        return exact.fma(high, power(2, half), low)

    return f"{'-' if number < 0 else ''}{to_decimal(abs(number), number.bit_length()):f}"

import math


def prime_factors(n: int) -> list[int]:
    """Return the prime factors of n from the smallest to the largest, each as often
    as it divides n. Their product is n.
    >>> prime_factors(8)
    [2, 2, 2]
    >>> prime_factors(70)
    [2, 5, 7]
    """
    factors, divisor = [], 2
    while divisor <= math.isqrt(n):
        if n % divisor == 0:
            factors.append(divisor)
            n //= divisor
        else:
            divisor += 1
    return factors + [n] if n > 1 else factors


def check(candidate):
    assert candidate(2) == [2]
    assert candidate(8) == [2, 2, 2]
    assert candidate(70) == [2, 5, 7]
    assert candidate(3 * 19 * 3 * 19) == [3, 3, 19, 19]
    assert candidate(9973) == [9973]
    for n in range(2, 20):
        assert math.prod(candidate(n)) == n


check(prime_factors)

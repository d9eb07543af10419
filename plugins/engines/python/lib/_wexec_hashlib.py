"""Gives `hashlib` the two functions that CPython takes from OpenSSL."""

import _wexec
import hashlib
from collections.abc import Buffer
from operator import index

INT_MAX = (1 << 31) - 1
SCRYPT_DEFAULT_MEMORY = 32 << 20
# The driver has these hashes. Any other takes a loop in Python.
NATIVE = ("sha1", "sha256", "sha384", "sha512")


def positive(value: int, what: str) -> int:
    if index(value) < 1:
        raise ValueError(f"{what} must be greater than 0.")
    if index(value) > INT_MAX:
        raise OverflowError(f"{what} is too great.")
    return index(value)


def pbkdf2_hmac(hash_name: str, password: Buffer, salt: Buffer, iterations: int, dklen: int | None = None) -> bytes:
    """Derives a key from a password with PBKDF2, as in RFC 8018."""
    if not isinstance(hash_name, str):
        raise TypeError(f"pbkdf2_hmac() argument 'hash_name' must be str, not {type(hash_name).__name__}")
    name = hash_name.lower().replace("sha-", "sha").replace("sha2-", "sha").replace("-", "_")
    size = hashlib.new(name).digest_size
    iterations = positive(iterations, "iteration value")
    length = positive(size if dklen is None else dklen, "key length")
    if name in NATIVE:
        return _wexec.pbkdf2(ValueError, name, password, salt, iterations, length)
    if not size:
        raise ValueError(f"unsupported hash type {hash_name}")
    import hmac

    keyed, key = hmac.new(bytes(memoryview(password)), digestmod=name), bytearray()
    while len(key) < length:
        link, block = bytes(memoryview(salt)) + (len(key) // size + 1).to_bytes(4), 0
        for _ in range(iterations):
            mac = keyed.copy()
            mac.update(link)
            link = mac.digest()
            block ^= int.from_bytes(link)
        key += block.to_bytes(size)
    return bytes(key[:length])


def scrypt(password: Buffer, *, salt: Buffer, n: int, r: int, p: int, maxmem: int = 0, dklen: int = 64) -> bytes:
    """Derives a key from a password with scrypt, as in RFC 7914."""
    n, r, p, maxmem, dklen = map(index, (n, r, p, maxmem, dklen))
    if min(n, r, p) < 0:
        raise TypeError("n, r and p are required and must be unsigned ints")
    if n < 2 or n & (n - 1):
        raise ValueError("n must be a power of 2.")
    if not 0 <= maxmem <= INT_MAX:
        raise ValueError(f"maxmem must be positive and smaller than {INT_MAX}")
    if not 0 < dklen <= INT_MAX:
        raise ValueError(f"dklen must be greater than 0 and smaller than {INT_MAX}")
    log_n = n.bit_length() - 1
    if not p or log_n >= 16 * r or 128 * r * (n + p + 2) > (maxmem or SCRYPT_DEFAULT_MEMORY):
        raise ValueError("Invalid parameter combination for n, r, p, and maxmem: memory limit exceeded")
    return _wexec.scrypt(ValueError, password, salt, log_n, r, p, dklen)


pbkdf2_hmac.__module__ = scrypt.__module__ = "hashlib"
vars(hashlib).update(pbkdf2_hmac=pbkdf2_hmac, scrypt=scrypt, __all__=(*hashlib.__all__, "pbkdf2_hmac"))

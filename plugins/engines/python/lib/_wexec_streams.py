"""What `_bz2`, `_lzma` and `_zstd` share: feeding the driver's codecs a piece at a time."""

import _wexec
from collections.abc import Buffer
from operator import index
from typing import NoReturn

# What an encoder does after its input.
CONTINUE, FLUSH, FINISH = range(3)
# The driver gets and gives pieces of this size at most, so it needs little memory of its own for them.
PIECE = 1 << 17


def bytes_of(data: Buffer) -> memoryview:
    try:
        view = memoryview(data)
    except TypeError:
        raise TypeError(f"a bytes-like object is required, not {type(data).__name__!r}") from None
    if not view.c_contiguous:
        raise BufferError("memoryview: underlying buffer is not C-contiguous")
    return view.cast("B") if view.nbytes else memoryview(b"")


def encode(error: type[Exception], stream: object, data: Buffer, mode: int) -> bytes:
    view = bytes_of(data)
    parts = [_wexec.encode(error, stream, view[at : at + PIECE], CONTINUE) for at in range(0, len(view), PIECE)]
    if mode != CONTINUE:
        parts.append(_wexec.encode(error, stream, b"", mode))
    return b"".join(parts)


class Codec:
    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot pickle '{type(self).__module__}.{type(self).__name__}' object")


class Decompressor(Codec):
    _error: type[Exception]
    _past_the_end: str

    def __init__(self, stream: object = None) -> None:
        self._stream = stream
        self._input = bytearray()
        self.eof = False
        self.needs_input = True
        self.unused_data = b""

    def _read_header(self) -> None:
        """Opens the stream or ends it, if there is enough input to tell how."""

    def _end(self, unused: bytes) -> None:
        self.eof, self.needs_input, self.unused_data = True, False, unused
        self._input.clear()

    def decompress(self, data: Buffer, max_length: int = -1) -> bytes:
        """Returns at most `max_length` bytes, unless that is negative. Input that is left waits for the next call."""
        left = index(max_length)
        if self.eof:
            raise EOFError(self._past_the_end)
        self._input += bytes_of(data)
        if self._stream is None:
            self._read_header()
            if self._stream is None:
                return b""
        parts = []
        while True:
            room = PIECE if left < 0 else min(left, PIECE)
            output, read, has_ended, excess = _wexec.decode(self._error, self._stream, self._input, room)
            del self._input[:read]
            parts.append(output)
            left -= len(output)
            if has_ended:
                self._end(excess + self._input)
                break
            if not read and not output:
                self.needs_input = room > 0
                break
        return b"".join(parts)

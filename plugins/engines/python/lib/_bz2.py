"""Takes the place of CPython's C module, below `bz2`."""

import _wexec
from _wexec_streams import CONTINUE, FINISH, Codec, Decompressor, encode
from collections.abc import Buffer
from operator import index


class BZ2Compressor(Codec):
    """Compresses one stream, a piece at a time."""

    def __init__(self, compresslevel: int = 9, /) -> None:
        if not 1 <= index(compresslevel) <= 9:
            raise ValueError("compresslevel must be between 1 and 9")
        self._stream = _wexec.open_stream(OSError, f"encode bz2 {index(compresslevel):d}", b"")

    def compress(self, data: Buffer, /) -> bytes:
        if self._stream is None:
            raise ValueError("Compressor has been flushed")
        return encode(OSError, self._stream, data, CONTINUE)

    def flush(self) -> bytes:
        if self._stream is None:
            raise ValueError("Repeated call to flush()")
        stream, self._stream = self._stream, None
        return encode(OSError, stream, b"", FINISH)


class BZ2Decompressor(Decompressor):
    """Decompresses one stream, a piece at a time."""

    _error = OSError
    _past_the_end = "End of stream already reached"

    def __init__(self) -> None:
        super().__init__(_wexec.open_stream(OSError, "decode bz2", b""))

"""Takes the place of CPython's C module, below `lzma`."""

import _wexec
import _wexec_streams as _streams
from collections.abc import Buffer as _Buffer
from collections.abc import Mapping as _Mapping
from collections.abc import Sequence as _Sequence
from operator import index as _index

FORMAT_AUTO, FORMAT_XZ, FORMAT_ALONE, FORMAT_RAW = range(4)
CHECK_NONE, CHECK_CRC32, CHECK_CRC64, CHECK_SHA256, CHECK_ID_MAX, CHECK_UNKNOWN = 0, 1, 4, 10, 15, 16
FILTER_LZMA1, FILTER_LZMA2 = 0x4000000000000001, 0x21
FILTER_DELTA, FILTER_X86, FILTER_POWERPC, FILTER_IA64, FILTER_ARM, FILTER_ARMTHUMB, FILTER_SPARC = range(3, 10)
MF_HC3, MF_HC4, MF_BT2, MF_BT3, MF_BT4 = 3, 4, 18, 19, 20
MODE_FAST, MODE_NORMAL = 1, 2
PRESET_DEFAULT, PRESET_EXTREME = 6, 1 << 31

_Filter = _Mapping[str, int]
_XZ_MAGIC = b"\xfd7zXZ\0"
_SMALLEST_DICTIONARY = 4096
_LARGEST_DICTIONARY = 1536 << 20
_BAD_OPTIONS = "Invalid or unsupported options"
_BAD_FORMAT = "Input format not supported by decoder"


class LZMAError(Exception):
    """The data or an option is not valid."""


def is_check_supported(check_id: int, /) -> bool:
    return _index(check_id) in (CHECK_NONE, CHECK_CRC32, CHECK_CRC64, CHECK_SHA256)


def _preset(preset: int) -> dict[str, int]:
    level = _index(preset) & ~PRESET_EXTREME
    if preset < 0:
        raise OverflowError("can't convert negative int to unsigned")
    if level > 9:
        raise LZMAError(_BAD_OPTIONS)
    if preset & PRESET_EXTREME:
        mode, finder, nice_len, depth = MODE_NORMAL, MF_BT4, *((192, 0) if level in (3, 5) else (273, 512))
    elif level <= 3:
        mode, finder, nice_len, depth = MODE_FAST, MF_HC4, 128 if level <= 1 else 273, (4, 8, 24, 48)[level]
    else:
        mode, finder, nice_len, depth = MODE_NORMAL, MF_BT4, min(1 << level, 64), 0
    size = 1 << (18, 20, 21, 22, 22, 23, 23, 24, 25, 26)[level]
    return {
        "dict_size": size,
        "lc": 3,
        "lp": 0,
        "pb": 2,
        "mode": mode,
        "nice_len": nice_len,
        "mf": finder,
        "depth": depth,
    }


def _complete(spec: _Filter) -> dict[str, int]:
    """Returns a filter with all of its options."""
    if not isinstance(spec, _Mapping):
        raise TypeError("Filter specifier must be a dict or dict-like object")
    if "id" not in spec:
        raise ValueError('Filter specifier must have an "id" entry')
    given = dict(spec)
    if spec["id"] in (FILTER_LZMA1, FILTER_LZMA2):
        kind, options = "LZMA", _preset(given.pop("preset", PRESET_DEFAULT))
    elif spec["id"] == FILTER_DELTA:
        kind, options = "delta", {"dist": 1}
    elif FILTER_X86 <= _index(spec["id"]) <= FILTER_SPARC:
        kind, options = "BCJ", {"start_offset": 0}
    else:
        raise ValueError(f"Invalid filter ID: {spec['id']}")
    if given.keys() - options.keys() - {"id"} or not all(isinstance(it, int) and it >= 0 for it in given.values()):
        raise ValueError(f"Invalid filter specifier for {kind} filter")
    options |= {name: int(value) for name, value in given.items()}
    if kind == "LZMA":
        is_valid = options["lc"] + options["lp"] <= 4 and options["pb"] <= 4 and options["dict_size"] < 1 << 32
    elif kind == "delta":
        is_valid = 1 <= options["dist"] <= 256
    else:
        alignment = (1, 4, 16, 4, 2, 4)[spec["id"] - FILTER_X86]
        is_valid = options["start_offset"] < 1 << 32 and options["start_offset"] % alignment == 0
    if not is_valid:
        raise LZMAError(_BAD_OPTIONS)
    return options


def _chain(filters: _Sequence[_Filter]) -> tuple[dict[str, int], list[int]]:
    """Returns the last filter, which is LZMA, and the id and the option of each one before it."""
    if len(filters) > 4:
        raise LZMAError("Too many filters - liblzma supports a maximum of 4")
    chain = [_complete(filters[at]) for at in range(len(filters))]
    if not chain or "lc" not in chain[-1] or any("lc" in it for it in chain[:-1]):
        raise LZMAError(_BAD_OPTIONS)
    return chain[-1], [number for it in chain[:-1] for number in (it["id"], it.get("dist") or it["start_offset"])]


def _open(direction: str, name: str, *numbers: int) -> object:
    return _wexec.open_stream(LZMAError, " ".join([direction, name, *(f"{it:d}" for it in numbers)]), b"")


def _raw_name(options: _Filter) -> str:
    return "lzma1" if options["id"] == FILTER_LZMA1 else "lzma2"


def _encode_filter_properties(filter: _Filter, /) -> bytes:
    options = _complete(filter)
    if options["id"] == FILTER_LZMA1:
        return bytes([(options["pb"] * 5 + options["lp"]) * 9 + options["lc"]]) + options["dict_size"].to_bytes(
            4, "little"
        )
    if options["id"] == FILTER_LZMA2:
        return bytes([next((code for code in range(40) if _lzma2_size(code) >= options["dict_size"]), 40)])
    if options["id"] == FILTER_DELTA:
        return bytes([options["dist"] - 1])
    return options["start_offset"].to_bytes(4, "little") if options["start_offset"] else b""


def _lzma2_size(code: int) -> int:
    return min((2 | code & 1) << (code // 2 + 11), (1 << 32) - 1)


def _decode_filter_properties(filter_id: int, encoded_props: _Buffer, /) -> dict[str, int]:
    data = _streams.bytes_of(encoded_props)
    if filter_id == FILTER_LZMA1 and len(data) == 5:
        lc, lp, pb = data[0] % 9, data[0] // 9 % 5, data[0] // 45
        if lc + lp <= 4 and pb <= 4:
            return {"id": filter_id, "lc": lc, "lp": lp, "pb": pb, "dict_size": int.from_bytes(data[1:], "little")}
    elif filter_id == FILTER_LZMA2 and len(data) == 1 and data[0] <= 40:
        return {"id": filter_id, "dict_size": _lzma2_size(data[0])}
    elif filter_id == FILTER_DELTA and len(data) == 1:
        return {"id": filter_id, "dist": data[0] + 1}
    elif FILTER_X86 <= filter_id <= FILTER_SPARC and len(data) in (0, 4):
        offset = int.from_bytes(data, "little")
        return {"id": filter_id, "start_offset": offset} if offset else {"id": filter_id}
    raise LZMAError(_BAD_OPTIONS)


class LZMACompressor(_streams.Codec):
    """Compresses one stream, a piece at a time."""

    def __init__(
        self,
        format: int = FORMAT_XZ,
        check: int = -1,
        preset: int | None = None,
        filters: _Sequence[_Filter] | None = None,
    ) -> None:
        format, check = _index(format), _index(check)
        if format != FORMAT_XZ and check not in (-1, CHECK_NONE):
            raise LZMAError("Integrity checks are only supported by FORMAT_XZ")
        if preset is not None and filters is not None:
            raise ValueError("Cannot specify both preset and filter chain")
        if format not in (FORMAT_XZ, FORMAT_ALONE, FORMAT_RAW):
            raise ValueError(f"Invalid container format: {format}")
        if filters is None:
            if format == FORMAT_RAW:
                raise ValueError("Must specify filters for FORMAT_RAW")
            last = FILTER_LZMA2 if format == FORMAT_XZ else FILTER_LZMA1
            filters = [{"id": last, "preset": PRESET_DEFAULT if preset is None else preset}]
        options, before = _chain(filters)
        if format == FORMAT_ALONE and (before or options["id"] != FILTER_LZMA1):
            raise ValueError("Invalid filter chain for FORMAT_ALONE - must be a single LZMA1 filter")
        if format == FORMAT_RAW and before:
            raise LZMAError("in wexec, FORMAT_RAW cannot compress with a delta or BCJ filter; use FORMAT_XZ")
        if (
            (format == FORMAT_XZ and options["id"] != FILTER_LZMA2)
            or not _SMALLEST_DICTIONARY <= options["dict_size"] <= _LARGEST_DICTIONARY
            or not 2 <= options["nice_len"] <= 273
            or options["mode"] not in (MODE_FAST, MODE_NORMAL)
            or options["mf"] not in (MF_HC3, MF_HC4, MF_BT2, MF_BT3, MF_BT4)
        ):
            raise LZMAError(_BAD_OPTIONS)
        self._check = CHECK_CRC64 if check == -1 else check
        if not is_check_supported(self._check):
            raise LZMAError("Unsupported integrity check")
        self._name = {FORMAT_XZ: "xz", FORMAT_ALONE: "alone"}.get(format) or _raw_name(options)
        self._options, self._before = options, before
        self._stream: object = None
        # An encoder takes twelve times the memory of its dictionary, and a short input has no use for most of that. So
        # input waits here until it would fill the dictionary, or ends.
        self._waiting = bytearray()
        self._is_flushed = False

    def _start(self, mode: int) -> bytes:
        options, waiting = self._options, self._waiting
        size = min(options["dict_size"], max(1 << len(waiting).bit_length(), _SMALLEST_DICTIONARY))
        coding = options["lc"], options["lp"], options["pb"], options["mode"] == MODE_FAST
        search = max(options["nice_len"], 8), options["mf"] >= MF_BT2, min(options["depth"], 1 << 30)
        self._stream = _open("encode", self._name, self._check, size, *coding, *search, *self._before)
        self._waiting = bytearray()
        return _streams.encode(LZMAError, self._stream, waiting, mode)

    def compress(self, data: _Buffer, /) -> bytes:
        if self._is_flushed:
            raise ValueError("Compressor has been flushed")
        if self._stream is not None:
            return _streams.encode(LZMAError, self._stream, data, _streams.CONTINUE)
        self._waiting += _streams.bytes_of(data)
        return self._start(_streams.CONTINUE) if len(self._waiting) >= self._options["dict_size"] else b""

    def flush(self) -> bytes:
        if self._is_flushed:
            raise ValueError("Repeated call to flush()")
        self._is_flushed = True
        if self._stream is None:
            return self._start(_streams.FINISH)
        return _streams.encode(LZMAError, self._stream, b"", _streams.FINISH)


class LZMADecompressor(_streams.Decompressor):
    """Decompresses one stream, a piece at a time."""

    _error = LZMAError
    _past_the_end = "Already at end of stream"

    def __init__(
        self, format: int = FORMAT_AUTO, memlimit: int | None = None, filters: _Sequence[_Filter] | None = None
    ) -> None:
        super().__init__()
        self._format = _index(format)
        if memlimit is not None and format == FORMAT_RAW:
            raise ValueError("Cannot specify memory limit with FORMAT_RAW")
        if format == FORMAT_RAW and filters is None:
            raise ValueError("Must specify filters for FORMAT_RAW")
        if format != FORMAT_RAW and filters is not None:
            raise ValueError("Cannot specify filters except with FORMAT_RAW")
        if not FORMAT_AUTO <= format <= FORMAT_RAW:
            raise ValueError(f"Invalid container format: {format}")
        unlimited = (1 << 32) - 1
        self._kibibytes = unlimited if memlimit is None else min(_index(memlimit) >> 10, unlimited)
        if self._kibibytes < 0:
            raise OverflowError("can't convert negative int to unsigned")
        self.check = CHECK_NONE if format in (FORMAT_ALONE, FORMAT_RAW) else CHECK_UNKNOWN
        if filters is not None:
            options, before = _chain(filters)
            if len(filters) > 2:
                raise LZMAError("in wexec, FORMAT_RAW can decompress with only one delta or BCJ filter")
            size = min(max(options["dict_size"], _SMALLEST_DICTIONARY), _LARGEST_DICTIONARY)
            self._stream = _open(
                "decode", _raw_name(options), size, options["lc"], options["lp"], options["pb"], *before
            )

    def _read_header(self) -> None:
        head = self._input[:13]
        if self._format == FORMAT_XZ or (self._format == FORMAT_AUTO and head[:1] == _XZ_MAGIC[:1]):
            if len(head) >= 12:
                if not head.startswith(_XZ_MAGIC):
                    raise LZMAError(_BAD_FORMAT)
                self.check, self._stream = head[7] & CHECK_ID_MAX, _open("decode", "xz", self._kibibytes)
        elif head:
            if not self._may_be_alone(head):
                raise LZMAError(_BAD_FORMAT)
            if len(head) == 13:
                self.check, self._stream = CHECK_NONE, _open("decode", "alone", self._kibibytes)

    def _may_be_alone(self, head: bytearray) -> bool:
        """That format has no magic number, so it is only guessed if its sizes are ones that encoders write."""
        if head[0] >= 225 or head[0] % 9 + head[0] // 9 % 5 > 4:
            return False
        if self._format == FORMAT_ALONE or len(head) < 5:
            return True
        dictionary, content = int.from_bytes(head[1:5], "little"), int.from_bytes(head[5:], "little")
        is_round = dictionary in (0, (1 << 32) - 1) or dictionary // (dictionary & -dictionary) in (1, 3)
        return is_round and (len(head) < 13 or content < 1 << 38 or content == (1 << 64) - 1)

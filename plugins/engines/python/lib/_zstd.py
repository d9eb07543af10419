"""Takes the place of CPython's C module, below `compression.zstd`."""

import _wexec
from _wexec_streams import CONTINUE, FINISH, FLUSH, Codec, Decompressor, bytes_of, encode
from collections.abc import Buffer
from operator import index
from typing import NoReturn

# The release of libzstd whose options these are.
zstd_version, zstd_version_number = "1.5.7", 10507
ZSTD_CLEVEL_DEFAULT = 3
ZSTD_DStreamOutSize = 1 << 17
ZSTD_c_compressionLevel, ZSTD_c_windowLog, ZSTD_c_hashLog, ZSTD_c_chainLog = range(100, 104)
ZSTD_c_searchLog, ZSTD_c_minMatch, ZSTD_c_targetLength, ZSTD_c_strategy = range(104, 108)
ZSTD_c_enableLongDistanceMatching, ZSTD_c_ldmHashLog, ZSTD_c_ldmMinMatch = range(160, 163)
ZSTD_c_ldmBucketSizeLog, ZSTD_c_ldmHashRateLog = 163, 164
ZSTD_c_contentSizeFlag, ZSTD_c_checksumFlag, ZSTD_c_dictIDFlag = range(200, 203)
ZSTD_c_nbWorkers, ZSTD_c_jobSize, ZSTD_c_overlapLog = range(400, 403)
ZSTD_d_windowLogMax = 100
ZSTD_fast, ZSTD_dfast, ZSTD_greedy, ZSTD_lazy, ZSTD_lazy2 = range(1, 6)
ZSTD_btlazy2, ZSTD_btopt, ZSTD_btultra, ZSTD_btultra2 = range(6, 10)

COMPRESSION_BOUNDS = {
    ZSTD_c_compressionLevel: (-131072, 22),
    ZSTD_c_windowLog: (10, 30),
    ZSTD_c_hashLog: (6, 30),
    ZSTD_c_chainLog: (6, 29),
    ZSTD_c_searchLog: (1, 29),
    ZSTD_c_minMatch: (3, 7),
    ZSTD_c_targetLength: (0, 131072),
    ZSTD_c_strategy: (1, 9),
    ZSTD_c_enableLongDistanceMatching: (0, 2),
    ZSTD_c_ldmHashLog: (6, 30),
    ZSTD_c_ldmMinMatch: (4, 4096),
    ZSTD_c_ldmBucketSizeLog: (1, 8),
    ZSTD_c_ldmHashRateLog: (0, 24),
    ZSTD_c_contentSizeFlag: (0, 1),
    ZSTD_c_checksumFlag: (0, 1),
    ZSTD_c_dictIDFlag: (0, 1),
    ZSTD_c_nbWorkers: (0, 256),
    ZSTD_c_jobSize: (0, 1 << 30),
    ZSTD_c_overlapLog: (0, 9),
}
DECOMPRESSION_BOUNDS = {ZSTD_d_windowLogMax: (10, 31)}
DEFAULT_WINDOW_LOG_MAX = 27
FRAME_MAGIC, DICTIONARY_MAGIC = b"\x28\xb5\x2f\xfd", b"\x37\xa4\x30\xec"

# The enums of the parameters, by whether they are for compression.
parameter_types: dict[bool, type] = {}


class ZstdError(Exception):
    """The data or an option is not valid."""


class ZstdDict(Codec):
    """Content that both sides know, which makes short frames smaller."""

    def __init__(self, dict_content: Buffer, /, *, is_raw: bool = False) -> None:
        self.dict_content = content = bytes(bytes_of(dict_content))
        if len(content) < 8:
            raise ValueError("Zstandard dictionary content too short (must have at least eight bytes)")
        self.dict_id = number(content[4:8]) if content.startswith(DICTIONARY_MAGIC) else 0
        if not is_raw and not self.dict_id:
            raise ValueError("invalid Zstandard dictionary")

    def __len__(self) -> int:
        return len(self.dict_content)

    def __repr__(self) -> str:
        return f"<ZstdDict dict_id={self.dict_id} dict_size={len(self)}>"

    as_digested_dict = property(lambda self: (self, 0))
    as_undigested_dict = property(lambda self: (self, 1))
    as_prefix = property(lambda self: (self, 2))


Dictionary = ZstdDict | tuple[ZstdDict, int] | None


def unpack_dictionary(given: Dictionary) -> tuple[bytes, bool]:
    """Returns its content, and whether it is a prefix, which serves only one frame."""
    match given:
        case None:
            return b"", False
        case ZstdDict():
            return given.dict_content, False
        case (ZstdDict() as dictionary, 0 | 1 | 2 as use):
            if use == 2 and dictionary.dict_id:
                raise ZstdError("in wexec, a trained dictionary cannot be used as a prefix")
            return dictionary.dict_content, use == 2
    raise TypeError("zstd_dict argument should be a ZstdDict object.")


def train_dict(*_: object) -> NoReturn:
    raise ZstdError("wexec cannot train Zstandard dictionaries; it can use one that was trained elsewhere")


finalize_dict = train_dict


def set_parameter_types(c_parameter_type: type, d_parameter_type: type) -> None:
    parameter_types.update({True: c_parameter_type, False: d_parameter_type})


def get_param_bounds(parameter: int, is_compress: bool) -> tuple[int, int]:
    bounds = (COMPRESSION_BOUNDS if is_compress else DECOMPRESSION_BOUNDS).get(parameter)
    if bounds is None:
        raise ZstdError("Unable to get zstd parameter bounds: Unsupported parameter")
    return bounds


def checked(options: dict[int, int] | None, is_compress: bool) -> dict[int, int]:
    """Leaves out the options that ask for their default, which most do with 0."""
    kind, known = ("compression", COMPRESSION_BOUNDS) if is_compress else ("decompression", DECOMPRESSION_BOUNDS)
    if not isinstance(options, dict | None):
        raise TypeError(f"argument 'options' must be dict, not {type(options).__name__}")
    result = {}
    for key, value in (options or {}).items():
        if type(key) is parameter_types.get(not is_compress):
            raise TypeError(f"{kind} options dictionary key must not be a {type(key).__name__} attribute")
        name, key, value = getattr(key, "name", key), index(key), index(value)
        if key not in known:
            raise ValueError(f"invalid {kind} parameter 'unknown parameter (key {key})'")
        if ZSTD_c_contentSizeFlag <= key <= ZSTD_c_dictIDFlag:
            result[key] = int(value != 0)
        # The options for threads only divide the work, and here one thread does it all.
        elif value and key < ZSTD_c_nbWorkers:
            low, high = known[key]
            if not low <= value <= high:
                raise ValueError(
                    f"{kind} parameter '{name}' received an illegal value {value}; the valid range is [{low}, {high}]"
                )
            result[key] = int(value)
    return result


def number(data: Buffer) -> int:
    return int.from_bytes(data, "little")


def is_skippable(data: Buffer) -> bool:
    return number(memoryview(data)[:4]) >> 4 == 0x184D2A5


def read_header(data: Buffer) -> tuple[int, int | None, int] | None:
    """Returns the length of a frame's header, the size of its content and its dictionary's id, if all that is there."""
    head = bytes(bytes_of(data)[:18])
    if is_skippable(head):
        return (8, 0, 0) if len(head) >= 8 else None
    if not FRAME_MAGIC.startswith(head[:4]) and not (head[0] >> 4 == 5 and b"\x2a\x4d\x18".startswith(head[1:4])):
        raise ZstdError("Unable to decompress Zstandard data: Unknown frame descriptor")
    if len(head) < 5:
        return None
    has_no_window = head[4] >> 5 & 1
    id_start = 6 - has_no_window
    size_start = id_start + (0, 1, 2, 4)[head[4] & 3]
    end = size_start + (has_no_window, 2, 4, 8)[head[4] >> 6]
    if len(head) < end:
        return None
    size = number(head[size_start:end]) + 256 * (end - size_start == 2) if end > size_start else None
    return end, size, number(head[id_start:size_start])


def get_frame_info(frame_buffer: Buffer) -> tuple[int | None, int]:
    if header := read_header(frame_buffer):
        return header[1:]
    raise ZstdError("Error when getting information from the header of a Zstandard frame: the header is not complete")


def get_frame_size(frame_buffer: Buffer) -> int:
    """Returns the length of the first frame."""
    data = bytes_of(frame_buffer)
    header, end = read_header(data), len(data) + 1
    if header and is_skippable(data):
        end = 8 + number(data[4:8])
    elif header:
        at = header[0]
        while at + 3 <= len(data):
            block = number(data[at : at + 3])
            # A block of type 1 repeats a single byte.
            at += 3 + (1 if block >> 1 & 3 == 1 else block >> 3)
            if block & 1:
                has_checksum = data[4] >> 2 & 1
                end = at + 4 * has_checksum
                break
    if end > len(data):
        raise ZstdError("Error when finding the compressed size of a Zstandard frame: the frame is not complete")
    return end


class ZstdCompressor(Codec):
    """Compresses frames, a piece at a time."""

    CONTINUE, FLUSH_BLOCK, FLUSH_FRAME = CONTINUE, FLUSH, FINISH

    def __init__(
        self, level: int | None = None, options: dict[int, int] | None = None, zstd_dict: Dictionary = None
    ) -> None:
        if level is not None and options is not None:
            raise TypeError("Only one of level or options should be used.")
        if not isinstance(level, int | None):
            raise TypeError("invalid type for level, expected int")
        low, high = COMPRESSION_BOUNDS[ZSTD_c_compressionLevel]
        if level is not None and not low <= level <= high:
            raise ValueError(f"illegal compression level {level}; the valid range is [{low}, {high}]")
        self._options = checked(options, True)
        self._level = self._options.pop(ZSTD_c_compressionLevel, level or ZSTD_CLEVEL_DEFAULT)
        self._dictionary, self._is_prefix = unpack_dictionary(zstd_dict)
        self._stream: object = None
        self._size = -1
        self.last_mode = FINISH

    def set_pledged_input_size(self, size: int | None, /) -> None:
        """Promises the size of the next frame's content, which goes in its header."""
        if size is not None and not 0 <= index(size) < 1 << 63:
            raise ValueError(f"size argument should be a positive int less than {1 << 63}")
        if self.last_mode != FINISH:
            raise ValueError("set_pledged_input_size() method must be called when last_mode == FLUSH_FRAME")
        self._size = -1 if size is None else index(size)

    def _open(self, size: int) -> None:
        numbers = [self._level, size, *(it for option in self._options.items() for it in option)]
        self._stream = _wexec.open_stream(
            ZstdError, "encode zstd" + "".join(f" {it:d}" for it in numbers), self._dictionary
        )
        self._size = -1
        if self._is_prefix:
            self._dictionary = b""

    def compress(self, data: Buffer, mode: int = CONTINUE) -> bytes:
        view = bytes_of(data)
        if index(mode) not in (CONTINUE, FLUSH, FINISH):
            raise ValueError(
                "mode argument wrong value, it should be one of ZstdCompressor.CONTINUE, ZstdCompressor.FLUSH_BLOCK, "
                "ZstdCompressor.FLUSH_FRAME."
            )
        if self.last_mode == FINISH:
            self._open(len(view) if mode == FINISH else self._size)
        # After an error, the next call starts a new frame.
        self.last_mode = FINISH
        output = encode(ZstdError, self._stream, view, mode)
        self.last_mode = mode
        return output

    def flush(self, mode: int = FINISH) -> bytes:
        if index(mode) not in (FLUSH, FINISH):
            raise ValueError(
                "mode argument wrong value, it should be ZstdCompressor.FLUSH_FRAME or ZstdCompressor.FLUSH_BLOCK."
            )
        return self.compress(b"", mode)


class ZstdDecompressor(Decompressor):
    """Decompresses one frame, a piece at a time."""

    _error = ZstdError
    _past_the_end = "Already at the end of a Zstandard frame."

    def __init__(self, zstd_dict: Dictionary = None, options: dict[int, int] | None = None) -> None:
        super().__init__()
        self._dictionary = unpack_dictionary(zstd_dict)[0]
        self._window_log = checked(options, False).get(ZSTD_d_windowLogMax, DEFAULT_WINDOW_LOG_MAX)

    def _read_header(self) -> None:
        if read_header(self._input[:18]) is None:
            return
        if not is_skippable(self._input[:4]):
            self._stream = _wexec.open_stream(ZstdError, f"decode zstd {self._window_log}", self._dictionary)
        elif len(self._input) >= (end := 8 + number(self._input[4:8])):
            self._end(bytes(self._input[end:]))

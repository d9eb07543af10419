"""`ctypes`, for libraries that import it on their way. They can name, declare and measure types, but make no values."""

import struct
import sys
from types import ModuleType
from typing import Any

_MESSAGE = "`ctypes` is not supported in wexec, which runs no native code"


class _Unsupported(ImportError, RuntimeError):
    """A library that can do without `ctypes` expects an `ImportError`."""


def _refuse(*args: object, **kwargs: object) -> Any:
    raise _Unsupported(_MESSAGE)


class _Type(type):
    _type_ = ""
    __call__ = from_address = from_buffer = from_buffer_copy = in_dll = _refuse

    def __mul__(cls, length: int) -> _Type:
        return _declare()

    __rmul__ = __mul__


def _declare(*args: object, **kwargs: object) -> _Type:
    return _Type("CData", (), {})


class ArgumentError(Exception):
    pass


class CDLL:
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise OSError(_MESSAGE)


class LibraryLoader:
    LoadLibrary = CDLL

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(_MESSAGE)


def _submodule(name: str, **attributes: object) -> ModuleType:
    module = sys.modules[f"ctypes.{name}"] = ModuleType(f"ctypes.{name}")
    vars(module).update(attributes)
    return module


def _types(names: str) -> dict[str, _Type]:
    return {name: _Type(name, (), {}) for name in names.split()}


def sizeof(simple_type: Any) -> int:
    return struct.calcsize(simple_type._type_) if isinstance(simple_type, _Type) and simple_type._type_ else _refuse()


# Each simple type, with its code in `struct`.
_SIMPLE = """bool:? byte:b char:c char_p:P double:d float:f int:i int8:b int16:h int32:i int64:q long:l longdouble:2d
longlong:q short:h size_t:N ssize_t:n time_t:q ubyte:B uint:I uint8:B uint16:H uint32:I uint64:Q ulong:L ulonglong:Q
ushort:H void_p:P wchar:i wchar_p:P"""
__path__: list[str] = []
PyDLL = CDLL
cdll = pydll = pythonapi = LibraryLoader()
RTLD_LOCAL, RTLD_GLOBAL, DEFAULT_MODE = 0, 256, 0
POINTER = CFUNCTYPE = PYFUNCTYPE = ARRAY = _declare
addressof = alignment = byref = cast = create_string_buffer = create_unicode_buffer = get_errno = _refuse
memmove = memset = pointer = resize = set_errno = string_at = wstring_at = _refuse
globals().update(
    _types("Array BigEndianStructure LittleEndianStructure Structure Union py_object _CFuncPtr _Pointer _SimpleCData")
    | {
        f"c_{name}": _Type(f"c_{name}", (), {"_type_": code})
        for name, code in (it.split(":") for it in _SIMPLE.split())
    }
)
util = _submodule("util", find_library=lambda name: None)
wintypes = _submodule("wintypes", **_types("BOOL BYTE CHAR DWORD HANDLE LONG LPCWSTR LPVOID LPWSTR SHORT UINT WORD"))

"""`ctypes`, for libraries that import it on their way. They can name and declare types, but make no values."""

import sys
from types import ModuleType
from typing import Any

_MESSAGE = "`ctypes` is not supported in wexec, which runs no native code"


class _Unsupported(ImportError, RuntimeError):
    """A library that can do without `ctypes` expects an `ImportError`."""


def _refuse(*args: object, **kwargs: object) -> Any:
    raise _Unsupported(_MESSAGE)


class _Type(type):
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


def _types(names: str, prefix: str = "") -> dict[str, _Type]:
    return {prefix + name: _Type(prefix + name, (), {}) for name in names.split()}


__path__: list[str] = []
PyDLL = CDLL
cdll = pydll = pythonapi = LibraryLoader()
RTLD_LOCAL, RTLD_GLOBAL, DEFAULT_MODE = 0, 256, 0
POINTER = CFUNCTYPE = PYFUNCTYPE = ARRAY = _declare
addressof = alignment = byref = cast = create_string_buffer = create_unicode_buffer = get_errno = _refuse
memmove = memset = pointer = resize = set_errno = sizeof = string_at = wstring_at = _refuse
globals().update(
    _types("Array BigEndianStructure LittleEndianStructure Structure Union py_object _CFuncPtr _Pointer _SimpleCData")
    | _types("bool byte char char_p double float int int8 int16 int32 int64 long longdouble longlong short", "c_")
    | _types("size_t ssize_t time_t ubyte uint uint8 uint16 uint32 uint64 ulong ulonglong ushort void_p", "c_")
    | _types("wchar wchar_p", "c_")
)
util = _submodule("util", find_library=lambda name: None)
wintypes = _submodule("wintypes", **_types("BOOL BYTE CHAR DWORD HANDLE LONG LPCWSTR LPVOID LPWSTR SHORT UINT WORD"))

"""`mmap`, for libraries that import it on their way."""

from errno import ENOTSUP

error = OSError
ACCESS_DEFAULT, ACCESS_READ, ACCESS_WRITE, ACCESS_COPY = range(4)
PROT_READ, PROT_WRITE, PROT_EXEC = 1, 2, 4
MAP_SHARED, MAP_PRIVATE, MAP_ANON, MAP_ANONYMOUS = 1, 2, 32, 32
PAGESIZE = ALLOCATIONGRANULARITY = 1 << 16


class mmap:
    def __new__(cls, *args: object, **kwargs: object) -> mmap:
        raise OSError(ENOTSUP, "`mmap` is not supported in wexec, since WASI cannot map files; read the file instead")

"""The standard streams, and the files that a script leaves open. Nothing that it has written may be lost."""

import sys
from _io import BufferedRandom, BufferedReader, BufferedWriter, BytesIO, FileIO, StringIO, TextIOWrapper, _IOBase
from _wexec import fact, finalize, may_have_new_file
from _wexec_abi import IS_LASTING
from _wexec_objects import owners_first, with_finalizers
from gc import get_referrers
from typing import Any
from weakref import ref

originals: tuple[Any, Any] = (sys.stdout, sys.stderr)
# The engine's own streams, with all their layers. They stay open.
standard: list[Any] = []
# The files that have outlived a job, outermost first.
left_open: list[ref[Any]] = []


def prepare() -> None:
    for stream in originals:
        write_through(stream)
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        keep_open(stream)
    may_have_new_file()


def keep_open(stream: Any) -> None:
    standard.extend((stream, stream.buffer, stream.buffer.raw))


def write_through(file: Any) -> None:
    """What a job has printed must survive its being stopped. A buffer has at least one byte, so this goes round it."""
    if isinstance(file, TextIOWrapper):
        file.reconfigure(line_buffering=False, write_through=True)
        file = file.buffer
    if isinstance(file, (BufferedWriter, BufferedRandom)) and isinstance(file.raw, FileIO):
        file.write = file.raw.write  # type: ignore[method-assign]


def open_stdin() -> None:
    """That of the engine was made when stdin could not seek, and remembers it."""
    raw = FileIO(0, closefd=False)
    if raw.seekable():
        raw.name = "<stdin>"
        stdin: Any = TextIOWrapper(BufferedReader(raw), sys.stdin.encoding, sys.stdin.errors, "\n")
        stdin.mode = "r"
        sys.stdin = sys.__stdin__ = stdin  # type: ignore[misc]
        keep_open(stdin)


def flush_stream(name: str) -> None:
    stream = getattr(sys, name, None)
    if stream is not None and not is_closed(stream):
        stream.flush()


def is_closed(file: Any) -> bool:
    try:
        return bool(file.closed)
    except Exception:
        # One that the script has written need not say, and one that has been detached cannot.
        return type(file) in LAYERS


# The classes of `open`, from the outside in. All others wrap these, or are wrapped by them.
LAYERS: dict[type, int] = {TextIOWrapper: 1, BufferedWriter: 2, BufferedRandom: 2, BufferedReader: 2, FileIO: 3}


def is_file(candidate: object) -> bool:
    return issubclass(type(candidate), _IOBase)


def files_among(objects: list[Any]) -> list[Any]:
    """Returns those that are open, from the innermost layer to the outermost."""
    own = {id(stream) for stream in standard}
    files = [it for it in objects if is_file(it) and type(it) not in (StringIO, BytesIO) and id(it) not in own]
    return sorted((file for file in files if not is_closed(file)), key=lambda file: -LAYERS.get(type(file), 0))


def finalize_all() -> None:
    """Runs the job's finalizers while all that they need still exists, and then closes its files."""
    objects = with_finalizers()
    others = [it for it in objects if not is_file(it)]
    for it in owners_first(files_among(objects) + others[::-1]):
        release_database(it)
        finalize(it)
    # Those finalizers may have opened more.
    for file in owners_first(files_among(with_finalizers())) if others else ():
        finalize(file)


def release_database(it: Any) -> None:
    """SQLite keeps its lock on a file until every statement of the connection is gone, which no finalizer sees to."""
    sqlite = sys.modules.get("_sqlite3")
    if sqlite is not None and issubclass(type(it), sqlite.Connection):
        try:
            for cursor in get_referrers(it):
                if issubclass(type(cursor), sqlite.Cursor):
                    sqlite.Cursor.close(cursor)
            sqlite.Connection.close(it)
        except sqlite.Error:
            # It is closed already.
            pass


def after_call() -> None:
    """If the instance ends here, the files that the call has opened are closed too."""
    if flush_all() and (left_open or "_sqlite3" in sys.modules) and fact(IS_LASTING) is None:
        finalize_all()


def flush_all() -> bool:
    """Writes what the streams and files still hold. Returns whether it had to look for new ones."""
    for stream in (getattr(sys, "stdout", None), getattr(sys, "stderr", None)):
        if stream not in originals and hasattr(stream, "flush") and not is_closed(stream):
            stream.flush()  # type: ignore[union-attr]
    for stream in originals:
        if not stream.write_through and not is_closed(stream):
            stream.flush()
    has_new = bool(may_have_new_file())
    if has_new:
        known = {id(weak()) for weak in left_open}
        left_open[:0] = [ref(file) for file in owners_first(files_among(with_finalizers())) if id(file) not in known]
    if left_open:
        flush_left_open()
    return has_new


def flush_left_open() -> None:
    """A file that fails is forgotten, so that it fails no later job."""
    files, failures = [weak() for weak in left_open], []
    left_open.clear()
    for file in files:
        try:
            if file is not None and not is_closed(file) and file.writable():
                file.flush()
                left_open.append(ref(file))
        except Exception as error:
            failures.append(error)
    if failures:
        raise failures[0]


def before_snapshot() -> None:
    """A job can only append to a file of the top level's. Any other write must fail at once, and not at a flush."""
    for weak in left_open:
        file = weak()
        if "a" not in str(getattr(file, "mode", "a")):
            write_through(file)

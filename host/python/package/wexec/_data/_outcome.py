"""How a job ended, as a value and as an exception."""

from __future__ import annotations

import reprlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from . import _values

if TYPE_CHECKING:
    from .._native import RawOutcome, RawStep, _Details

T = TypeVar("T")


@dataclass(frozen=True)
class Usage:
    """What a job used. Times are in seconds, `memory` is the guest's peak in bytes, and `fuel` is set if metered."""

    wall: float
    cpu: float
    memory: int
    memory_refused: bool
    fuel: int | None
    queued: float
    """How long it waited for a worker."""
    requests: int = 0
    """How many HTTP requests it made. The next two count the bytes in their bodies, and in those of the responses."""
    bytes_sent: int = 0
    bytes_received: int = 0


class Outcome:
    """The end of a job: its result or error, and either way what it printed and used."""

    __slots__ = ("_left", "_raw", "backtrace", "error", "exit_code", "index", "output", "status", "stderr", "stdout")

    status: str
    """`"ok"`, or what went wrong, such as `"timeout"`."""
    output: Any
    """The result of a function that succeeded, and otherwise `None`."""
    error: str | None
    """What went wrong, in words."""
    exit_code: int | None
    """Set if the status is `"exit"`."""
    backtrace: str | None
    """The traceback of a script, or the frames at a trap, a panic or a limit."""
    stdout: bytes
    stderr: bytes
    index: int
    """In a `map`, the place of its input. Otherwise it is 0."""

    def __init__(self, raw: RawOutcome, index: int = 0, is_rich: bool = False) -> None:
        self._raw, self.index, self.output = raw, index, raw[0]
        details = raw[2] or _NO_DETAILS
        self.status, self.error, self.exit_code, self.backtrace, self.stdout, self.stderr, self._left = details
        if raw[1]:
            try:
                self.output = _values.decode_rich(self.output) if is_rich else _values.decode(self.output)
            except ValueError as error:
                self._refuse_output(f"the result is {'no rich value' if is_rich else 'not JSON'}: {error}")

    def _refuse_output(self, why: str) -> None:
        self.output, self.status, self.error = None, "invalid_output", why

    @property
    def ok(self) -> bool:
        """Whether the job succeeded."""
        return self.status == "ok"

    @property
    def files(self) -> dict[str, bytes]:
        """The files that `collect` took, by their relative paths."""
        return dict(self._left[0])

    @property
    def unmatched(self) -> list[str]:
        """What was in `collect` and matched no file."""
        return list(self._left[1])

    @property
    def profile(self) -> bytes | None:
        """With `profile=True`, the JSON that the Firefox Profiler opens."""
        return self._left[2]

    @property
    def usage(self) -> Usage:
        """What its last attempt used."""
        return Usage(*self._raw[3])

    @property
    def attempts(self) -> int:
        """How often it was started: never more than once without `retries`."""
        return self._raw[4]

    @property
    def worker_pid(self) -> int | None:
        """The process that ran it."""
        return self._raw[5]

    def result(self) -> Any:
        """Returns the output, or raises the `JobError` of its status."""
        if self.status != "ok":
            raise _ERRORS.get(self.status, JobError)(self)
        return self.output

    def __repr__(self) -> str:
        fields = {"output": self.output, "stdout": self.stdout or None, "stderr": self.stderr or None}
        shown = "".join(f" {name}={reprlib.repr(value)}" for name, value in fields.items() if value is not None)
        return f"<wexec.{type(self).__name__} {self.status}{f' ({self.error})' if self.error else ''}{shown}>"


class Step(Outcome):
    """The end of a session's step. Its `output` is the last value if that can cross to the host, or else `None`."""

    __slots__ = ("display", "stopped", "text")

    display: str | None
    """The last value as its language shows it, cut short if that is long. It is `None` if there is no value."""
    text: str
    """What a model should read: what was printed, and then the display or what went wrong. It is bounded."""
    stopped: bool
    """Whether a host function raised `Stop`. The `output` is then its value."""

    def __init__(self, raw: RawStep, stop_value: object = None) -> None:
        super().__init__(raw[0], is_rich=True)
        _, self.display, self.text, self.stopped = raw
        if self.stopped:
            self.output = stop_value

    def _refuse_output(self, why: str) -> None:
        self.output = None


_NO_DETAILS: _Details = ("ok", None, None, None, b"", b"", ([], [], None))
_ERRORS: dict[str, type[JobError]] = {}


def unwrap(value: T | RawOutcome) -> T:
    """Raises the error of a raw outcome that came in place of a value."""
    if isinstance(value, tuple):
        Outcome(cast("RawOutcome", value)).result()
    return cast("T", value)


class JobError(Exception):
    """A job gave no result. Each status has a subclass, and `outcome` has what the job printed and used."""

    status: ClassVar[str]
    outcome: Outcome

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.error)
        self.outcome = outcome
        if outcome.backtrace:
            self.__notes__ = [outcome.backtrace.rstrip()]

    def __init_subclass__(cls) -> None:
        _ERRORS.setdefault(cls.status, cls)

    def __reduce__(self) -> tuple[type[JobError], tuple[Outcome]]:
        return type(self), (self.outcome,)


class Error(JobError):
    """The function returned an error, or a script did not catch an exception."""

    status = "error"


class InvalidInput(JobError):
    """The input does not fit the function, or the job is described wrongly."""

    status = "invalid_input"


class InvalidOutput(JobError):
    """The result is not JSON."""

    status = "invalid_output"


class Exit(JobError):
    """The guest exited with a code other than 0, which is `outcome.exit_code`."""

    status = "exit"


class Panic(JobError):
    """A Rust guest panicked."""

    status = "panic"


class Trap(JobError):
    """The guest hit a wasm trap."""

    status = "trap"


class StackOverflow(JobError):
    """The guest ran out of stack."""

    status = "stack_overflow"


class Timeout(JobError, TimeoutError):
    """The job ran past its `timeout`, or did not start within its `queue_timeout`."""

    status = "timeout"


class CpuLimit(JobError):
    """The job used up its `cpu_time`."""

    status = "cpu_limit"


class FuelLimit(JobError):
    """The job used up its `fuel`."""

    status = "fuel_limit"


class MemoryLimit(JobError):
    """The guest could not go on without more `memory`."""

    status = "memory_limit"


class OutputLimit(JobError):
    """The guest returned or printed more than `max_output`."""

    status = "output_limit"


class DiskLimit(JobError):
    """The guest put more than `max_disk` in its scratch folder."""

    status = "disk_limit"


class Crashed(JobError):
    """The job's worker died."""

    status = "crashed"


class StateLost(JobError):
    """The job's instance or team broke in an earlier call."""

    status = "state_lost"


class Cancelled(JobError):
    """The pool was closed before the job had ended."""

    status = "cancelled"


class LoadError(JobError):
    """The module cannot be loaded, or has no such function."""

    status = "load_error"


class InternalError(JobError):
    """wexec itself failed, or a stream that the job was given did."""

    status = "internal_error"

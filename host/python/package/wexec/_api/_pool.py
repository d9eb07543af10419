"""The pool of worker processes."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from .. import _native
from .._data import _values
from .._data._info import Confinement, ModuleInfo, Stats, parse_module_info, parse_stats
from .._data._options import Limits, StrPath, as_bytes, as_text, parse_limits, require_count, require_known
from .._data._outcome import unwrap
from .._services import _logging
from .._services._host import Reentry, current
from .._waiting import _break, _threads
from .._waiting._awaiting import wait_for, wait_for_all
from .._waiting._future import Unfinished
from .._waiting._gevent import blocking
from ._interpreter import Interpreter, Repl
from ._loading import PluginOptions
from ._loading import Settings as PluginSettings
from ._module import Module
from ._plugin import Instance, Plugin
from ._session import Session

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Language = Literal["python", "javascript", "typescript"]

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


@dataclass(frozen=True, kw_only=True)
class Quota:
    """Bounds on one tenant. `None` inherits, and `"none"` lifts one."""

    running: int | Literal["none"] | None = None
    """How many of its jobs may be in progress at once."""
    queued: int | Literal["none"] | None = None
    """How many may wait for a worker. One more raises `QueueFull`. Those of a `map` do not count."""
    host_threads: int | Literal["none"] | None = None
    """How many of its host functions may be running, those of jobs that have ended included."""


def _quota_fields(quota: Quota) -> list[tuple[bool, int | None]]:
    if not isinstance(quota, Quota):
        raise TypeError(f"a quota is a `wexec.Quota`, not {type(quota).__name__}")
    return [(it is not None, None if it == "none" else _optional_count(name, it)) for name, it in vars(quota).items()]


@dataclass(frozen=True)
class Settings:
    """Those of a pool, as Rust reads them. `None` is the default."""

    workers: int | None
    max_processes: int | None
    max_waiting: int | None
    tenant_quota: list[tuple[bool, int | None]]
    max_jobs_per_worker: int | None
    queue_capacity: int | None
    idle_timeout: float | None
    has_cache: bool
    cache: StrPath | None
    engine_dir: StrPath
    worker_program: StrPath
    require_confinement: bool


def _optional_count(name: str, value: int | None) -> int | None:
    return None if value is None else require_count(name, value)


class Pool:
    """Confined worker processes, and the queue of jobs for them. Threads may share it.

    Workers start on demand. None is left once the pool is closed, or however this process ends. After `os.fork()`,
    the child has to make a pool of its own.
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        max_processes: int | None = None,
        max_waiting: int | None = None,
        tenant_quota: Quota | None = None,
        max_jobs_per_worker: int | None = None,
        queue_capacity: int | None = None,
        idle_timeout: float | None = None,
        cache: StrPath | bool = True,
        engine_dir: StrPath | None = None,
        worker_program: StrPath | None = None,
        require_confinement: bool = False,
        **limits: Unpack[Limits],
    ) -> None:
        """`workers` is how many jobs run at once, by default one for each core. Plugins inherit the `limits`.

        Up to `max_waiting` more jobs may be waiting for a host function: four for each core, or none if `workers` is
        given. Idle workers stay, up to `max_processes` in all. Each tenant inherits the `tenant_quota`.

        A worker is replaced after `max_jobs_per_worker`, and retires after `idle_timeout` seconds without a job.
        `cache` is a folder for compiled modules, or `False` for none. With `require_confinement`, a missing
        layer of confinement is an error and not a warning.
        """
        require_known(limits, Limits)
        if idle_timeout is not None and not isinstance(idle_timeout, (int, float)):
            raise TypeError(f"`idle_timeout` is a number of seconds, not {type(idle_timeout).__name__}")
        settings = Settings(
            workers=_optional_count("workers", workers),
            max_processes=_optional_count("max_processes", max_processes),
            max_waiting=_optional_count("max_waiting", max_waiting),
            tenant_quota=_quota_fields(Quota() if tenant_quota is None else tenant_quota),
            max_jobs_per_worker=_optional_count("max_jobs_per_worker", max_jobs_per_worker),
            queue_capacity=_optional_count("queue_capacity", queue_capacity),
            idle_timeout=idle_timeout,
            has_cache=bool(cache),
            cache=None if isinstance(cache, bool) else cache,
            engine_dir=engine_dir or os.environ.get("WEXEC_ENGINE_DIR") or os.path.join(_PACKAGE, "engines"),
            worker_program=worker_program
            or os.path.join(_PACKAGE, "bin", "wexec.exe" if sys.platform == "win32" else "wexec"),
            require_confinement=bool(require_confinement),
        )
        _threads.start()
        _break.catch()
        _logging.read_levels()
        self._native = _native.Pool(settings, parse_limits(limits))
        self._reentry = Reentry(self._native.workers() + self._native.max_waiting())
        self._unfinished = Unfinished(self._native)

    def _configure(self, builder: _native.Builder, given: PluginOptions) -> tuple[_native.Builder, PluginSettings]:
        self._native.require_open()
        # Reading a script is a job.
        if call := current.get():
            self._reentry.check_job(call, None)
        _logging.read_levels()
        settings = PluginSettings(given, self._reentry)
        return builder.configured(settings, parse_limits(given)), settings

    def _load(self, builder: _native.Builder, given: PluginOptions) -> tuple[Module, _native.Plugin]:
        builder, settings = self._configure(builder, given)
        plugin = unwrap(blocking(builder.load))
        return Module(self._unfinished, plugin, settings.functions), plugin

    async def _aload(self, builder: _native.Builder, given: PluginOptions) -> tuple[Module, _native.Plugin]:
        builder, settings = self._configure(builder, given)
        plugin = unwrap(await wait_for(builder.start_load))
        return Module(self._unfinished, plugin, settings.functions), plugin

    def _source(self, module: StrPath | bytes) -> _native.Builder:
        if isinstance(module, _values.BYTES):
            return self._native.module(bytes(module))
        return self._native.file(as_text("the path of a module", module))

    def load(self, module: StrPath | bytes, /, **options: Unpack[PluginOptions]) -> Plugin:
        """Loads a `.wasm`, `.wat`, `.py`, `.js` or `.ts` file, or the bytes of a module. It raises `LoadError`.

        Besides limits, it takes `config` and `env`; `host_functions` by name; `dirs` and `dirs_rw`, which map a folder
        here to its path for the guest; the guest's path of a `scratch` folder for each job; a `tenant`, whose plugins
        share no process with another's; `reuse`, to keep an instance between jobs; `prestart`, to start a worker now;
        and a `name` for messages. A script also takes `packages`, one or more folders that `pip install --target` or
        `npm install --prefix` has filled, a list of modules to `preload`, `values="rich"`, and an `engine` such as
        `"python-science"`. For HTTP, there are `allow_hosts`, `secrets`, `http_ca` and `http_proxy`. A `seed` and a
        `clock` make jobs repeat. Without grants, a guest sees no file, variable or socket.
        """
        return Plugin(*self._load(self._source(module), options))

    async def aload(self, module: StrPath | bytes, /, **options: Unpack[PluginOptions]) -> Plugin:
        """Like `load`, for `asyncio`."""
        return Plugin(*await self._aload(self._source(module), options))

    def script(self, language: Language, source: str | bytes, /, **options: Unpack[PluginOptions]) -> Plugin:
        """Loads a script that is in memory. It takes the keywords of `load`."""
        return Plugin(*self._load(self._native.script(language, as_bytes("the source", source)), options))

    async def ascript(self, language: Language, source: str | bytes, /, **options: Unpack[PluginOptions]) -> Plugin:
        """Like `script`, for `asyncio`."""
        return Plugin(*await self._aload(self._native.script(language, as_bytes("the source", source)), options))

    def python(self, **options: Unpack[PluginOptions]) -> Interpreter:
        """Loads an interpreter for snippets of Python. It takes the keywords of `load`."""
        return Interpreter(*self._load(self._native.interpreter("python"), options))

    async def apython(self, **options: Unpack[PluginOptions]) -> Interpreter:
        """Like `python`, for `asyncio`."""
        return Interpreter(*await self._aload(self._native.interpreter("python"), options))

    def javascript(self, **options: Unpack[PluginOptions]) -> Interpreter:
        """Loads an interpreter for snippets of JavaScript. It takes the keywords of `load`."""
        return Interpreter(*self._load(self._native.interpreter("javascript"), options))

    async def ajavascript(self, **options: Unpack[PluginOptions]) -> Interpreter:
        """Like `javascript`, for `asyncio`."""
        return Interpreter(*await self._aload(self._native.interpreter("javascript"), options))

    def typescript(self, **options: Unpack[PluginOptions]) -> Interpreter:
        """Loads an interpreter for snippets of TypeScript. It takes the keywords of `load`."""
        return Interpreter(*self._load(self._native.interpreter("typescript"), options))

    async def atypescript(self, **options: Unpack[PluginOptions]) -> Interpreter:
        """Like `typescript`, for `asyncio`."""
        return Interpreter(*await self._aload(self._native.interpreter("typescript"), options))

    def session(self, language: Language = "python", /, **options: Unpack[PluginOptions]) -> Session:
        """Starts a session, which is what an agent's code tool needs. It takes the keywords of `load`."""
        return Interpreter(*self._load(self._native.interpreter(language), options)).session()

    async def asession(self, language: Language = "python", /, **options: Unpack[PluginOptions]) -> Session:
        """Like `session`, for `asyncio`."""
        return await Interpreter(*await self._aload(self._native.interpreter(language), options)).asession()

    def _saved(self, state: bytes) -> _native.Builder:
        if not isinstance(state, _values.BYTES):
            raise TypeError(f"a saved state is the bytes that `save` has returned, not {type(state).__name__}")
        return self._native.saved(bytes(state))

    def restore(self, state: bytes, /, **options: Unpack[PluginOptions]) -> Any:
        """Goes on from what `save` has returned, and gives the same class: a `Session`, an `Instance` or a `Repl`.

        It takes the keywords of `load`. Host functions, grants, secrets and limits have to be given again, and the
        `LoadError` names any function that is missing. The state need not be trusted any more than a module.
        """
        module, plugin = self._load(self._saved(state), options)
        is_session, is_interpreter, _, rolls_back = plugin.saved_kind() or (False,) * 4
        if is_session:
            return Session(module, unwrap(blocking(plugin.session)))
        return (Repl if is_interpreter else Instance)(module, unwrap(blocking(plugin.instance, rolls_back)), object())

    async def arestore(self, state: bytes, /, **options: Unpack[PluginOptions]) -> Any:
        """Like `restore`, for `asyncio`."""
        module, plugin = await self._aload(self._saved(state), options)
        is_session, is_interpreter, _, rolls_back = plugin.saved_kind() or (False,) * 4
        if is_session:
            return Session(module, unwrap(await wait_for(plugin.start_session)))
        instance = unwrap(await wait_for(partial(plugin.start_instance, rolls_back)))
        return (Repl if is_interpreter else Instance)(module, instance, object())

    def inspect(self, module: StrPath | bytes, /) -> ModuleInfo:
        """Describes a module without running any of it. Unlike `load`, it accepts unmet imports."""
        return parse_module_info(unwrap(blocking(self._configure(self._source(module), {})[0].inspect)))

    @property
    def workers(self) -> int:
        """The most jobs that run at once."""
        return self._native.workers()

    def set_quota(self, tenant: str, quota: Quota, /) -> None:
        """Gives one tenant a quota, in place of any that it was given before."""
        self._native.set_quota(as_text("the tenant", tenant), _quota_fields(quota))

    def stats(self) -> Stats:
        """Counts workers, jobs and outcomes, in all and for each tenant."""
        self._native.require_own()
        return parse_stats(self._native.stats())

    def confinement(self) -> Confinement:
        """Starts a process to see how it is confined on this machine."""
        landlock, seccomp, pagemap_scan, layers = blocking(self._native.confinement)
        return Confinement(landlock, seccomp, pagemap_scan, dict(layers))

    def _begin_closing(self, cancel: bool) -> None:
        if cancel:
            self._native.cancel_all()
        else:
            self._reentry.check_close(current.get())
            self._native.refuse_jobs()

    def close(self, *, cancel: bool = False) -> None:
        """Takes no more jobs, waits for those that are left or else cancels them, and ends the workers.

        A `with` block does this at its end, and cancels if an exception ends it.
        """
        self._begin_closing(cancel)
        try:
            self._unfinished.wait()
            blocking(self._native.close)
        finally:
            self._native.cancel_all()

    async def aclose(self, *, cancel: bool = False) -> None:
        """Like `close`, for `asyncio`. Cancelling the task cancels the jobs."""
        self._begin_closing(cancel)
        try:
            await wait_for_all(self._unfinished)
            await wait_for(self._native.start_close)
        finally:
            self._native.cancel_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.close(cancel=error_type is not None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self.aclose(cancel=error_type is not None)

    def __repr__(self) -> str:
        return f"<wexec.Pool of {self.workers} workers{', closed' if self._native.is_closed() else ''}>"

"""What the adapters for agent frameworks have in common."""

from __future__ import annotations

from ._loading import PluginOptions
from ._pool import Pool
from ._session import Session


class LazySession:
    """A session of Python that starts on first use, in a pool of its own unless it is given one."""

    def __init__(self, pool: Pool | None, options: PluginOptions) -> None:
        self._given, self._options = pool, options
        self._own: Pool | None = None
        self._session: Session | None = None

    def get(self) -> Session:
        if self._session is None:
            if self._given is None and self._own is None:
                self._own = Pool(workers=1)
            pool = self._given or self._own
            assert pool is not None
            self._session = pool.session("python", **self._options)
        return self._session

    def close(self) -> None:
        """The next use starts another."""
        session, pool, self._session, self._own = self._session, self._own, None, None
        if session is not None:
            session.close()
        if pool is not None:
            pool.close(cancel=True)

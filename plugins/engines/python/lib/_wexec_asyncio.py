"""Makes asyncio's event loop work with no sockets, threads or signals."""

import selectors
import time
from asyncio import SelectorEventLoop
from typing import Any


class Selector(selectors.SelectSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self.get_map():
            return super().select(timeout)
        if timeout is None:
            raise RuntimeError("every task is waiting, and nothing is left that could wake one")
        if timeout > 0:
            time.sleep(timeout)
        return []


def do_nothing(loop: Any) -> None:
    """The loop wakes itself through a pair of sockets, but only for threads and signals."""


def start_loop(
    loop: Any, selector: selectors.BaseSelector | None = None, *, start: Any = SelectorEventLoop.__init__
) -> None:
    start(loop, selector or Selector())


setattr(SelectorEventLoop, "__init__", start_loop)  # noqa: B010
for method in ("_make_self_pipe", "_close_self_pipe", "_write_to_self"):
    setattr(SelectorEventLoop, method, do_nothing)

"""Makes asyncio's event loop work with no sockets, threads or signals."""

import _wexec_waits
import selectors
import time
from asyncio import SelectorEventLoop
from typing import Any

ENDLESS = "every task is waiting, and nothing is left that could wake one"
# How often it looks for a reply of the host's while it also waits for something else, in seconds.
POLLING = 0.002


class Selector(selectors.SelectSelector):
    is_woken = False

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if take_reply := _wexec_waits.take_reply:
            waits_for_more = self.get_map() or _wexec_waits.threads or _wexec_waits.alarm
            if take_reply(0 if waits_for_more else timeout) or not waits_for_more:
                return []
            timeout = POLLING if timeout is None else min(timeout, POLLING)
        if self.get_map():
            return super().select(timeout)
        if _wexec_waits.threads:
            _wexec_waits.threads.turns.wait(lambda: self.is_woken, timeout, endless=ENDLESS)
            self.is_woken = False
        elif timeout is None and _wexec_waits.alarm:
            time.sleep(0.01)
        elif timeout is None:
            raise RuntimeError(ENDLESS)
        elif timeout > 0:
            time.sleep(timeout)
        return []


def do_nothing(loop: Any) -> None:
    """The loop wakes itself through a pair of sockets, but only for threads and signals."""


def wake(loop: Any) -> None:
    if loop._selector is not None:
        loop._selector.is_woken = True


def start_loop(
    loop: Any, selector: selectors.BaseSelector | None = None, *, start: Any = SelectorEventLoop.__init__
) -> None:
    start(loop, selector or Selector())


setattr(SelectorEventLoop, "__init__", start_loop)  # noqa: B010
setattr(SelectorEventLoop, "_write_to_self", wake)  # noqa: B010
for method in ("_make_self_pipe", "_close_self_pipe"):
    setattr(SelectorEventLoop, method, do_nothing)

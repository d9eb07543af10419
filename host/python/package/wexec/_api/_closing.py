"""What instances and teams have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing_extensions import Self


class Closable:
    """Holds workers of its own, until it is closed or dropped."""

    _native: Any

    def close(self) -> None:
        """Takes no more calls. Its workers end when the calls that anyone waits for have."""
        self._native = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

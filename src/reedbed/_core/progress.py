"""Jobs say how far they are; whoever listens shows it. By default nobody does."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

_displays: list[Display] = []  # Not a context variable: worker threads must see it too.


def track(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Open a step of `total` units; the context gives a function that adds finished units."""
    return _displays[-1](description, total) if _displays else nullcontext(lambda _units: None)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send every step opened inside the block to `display`."""
    _displays.append(display)
    try:
        yield
    finally:
        _displays.remove(display)

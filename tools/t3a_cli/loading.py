"""Start-up is most of what a small command costs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """For imports. What they make lasts, so the collector need not search it: neither now, nor later, nor at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

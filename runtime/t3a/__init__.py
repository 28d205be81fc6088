"""An image classifier that adapts to each camera it meets, without labels or gradients.

The method is T3A (Iwasawa and Matsuo, NeurIPS 2021).
"""

from importlib import import_module
from typing import TYPE_CHECKING

from t3a.base.errors import (
    DeviceError,
    FrameError,
    InputError,
    ModelError,
    StoreBusyError,
    StoreError,
    StoreFullError,
    T3AError,
)

__all__ = [
    "T3A",
    "DeviceError",
    "FrameError",
    "GuardedT3A",
    "Head",
    "InputError",
    "ModelError",
    "Prediction",
    "Runtime",
    "SourceStats",
    "StoreBusyError",
    "StoreError",
    "StoreFullError",
    "Stream",
    "T3AError",
]

# Loaded on first use: the adjusters need only NumPy, and importing NumPy starts its threads.
_HOMES = {
    **dict.fromkeys(("T3A", "GuardedT3A", "Head", "SourceStats"), "t3a.adjusters"),
    **dict.fromkeys(("Prediction", "Stream"), "t3a.engine.stream"),
    "Runtime": "t3a.engine.runtime",
}

if TYPE_CHECKING:
    from t3a.adjusters import T3A, GuardedT3A, Head, SourceStats
    from t3a.engine.runtime import Runtime
    from t3a.engine.stream import Prediction, Stream
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 't3a' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

"""Checks on a saved state. Each raises InputError, naming what cannot be right."""

from collections.abc import Mapping

import numpy as np

from t3a.base.errors import InputError

Arrays = Mapping[str, np.ndarray]
ROUNDING = 1e-3


def require(holds: bool | np.bool_, damage: str) -> None:
    if not holds:
        raise InputError(f"the adjuster's state is damaged: {damage}. Restore a copy, or start afresh")


def take(
    arrays: Arrays,
    name: str,
    dtype: type,
    *shape: int | None,
    within: tuple[float, float] | None = None,
    finite: bool = True,
) -> np.ndarray:
    """Return a copy of an array of this type and shape, in which None stands for any length."""
    require(name in arrays, f"{name} is missing")
    array = np.array(arrays[name])
    fits = array.ndim == len(shape) and all(size in (None, own) for size, own in zip(shape, array.shape, strict=True))
    if not (fits and array.dtype == dtype):
        expected = f"{np.dtype(dtype)} {shape}".replace("None", "n")
        require(False, f"{name} is {array.dtype} {array.shape}; expected {expected}")
    require(not finite or array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} holds NaN or infinity")
    if within is not None:
        low, high = within
        require(((array >= low) & (array <= high)).all(), f"{name} holds a value outside {low:g} to {high:g}")
    return array


def take_directions(arrays: Arrays, name: str, *shape: int | None) -> np.ndarray:
    """Return float32 rows of unit length. That of a feature which is all but zero is shorter."""
    rows = take(arrays, name, np.float32, *shape, finite=False)
    squares = np.einsum("...i,...i", rows, rows)  # one pass, in which NaN and infinity show too
    require((squares < (1 + ROUNDING) ** 2).all(), f"{name} holds a row longer than 1, or NaN")
    return rows

"""Rounds a layer's weights to int8 so that its outputs change least, and so that no x86 kernel can saturate.

Rounding follows GPTQ (Frantar et al., 2023): inputs are correlated, so one weight's rounding error can be made up for
by those not yet rounded. We keep only diagonal blocks of the second moments.

Without VNNI, x86 multiplies two neighbouring uint8 inputs by their weights and adds them in 16 bits. The usual cure
gives up a bit of every weight. It is enough that each such pair sums to 128 at most, since 255 * 128 < 2 ** 15.
"""

import numpy as np

from t3a_export.int8.calibration import Moments

PAIR_LIMIT = 128
DAMPING = 0.02
RUN = 32


def partners(channels: int, taps: int) -> np.ndarray:
    """For each weight of a filter laid out (channel, tap), the index of the one that it is added to in 16 bits.

    Kernels read a filter as (tap, channel). An odd one out gets the index just past the end.
    """
    order = np.arange(channels * taps).reshape(channels, taps).T.ravel()
    partner = np.empty_like(order)
    partner[order] = np.append(order, len(order))[np.arange(len(order)) ^ 1]
    return partner


def weight_steps(weights: np.ndarray, partner: np.ndarray) -> np.ndarray:
    """The finest step for each row of `weights` (filters, inputs) that keeps every weight and every pair in range."""
    pairs = weights + np.pad(weights, ((0, 0), (0, 1)))[:, partner]
    return np.maximum(np.abs(weights).max(1), np.abs(pairs).max(1)) / 127


def round_weights(scaled: np.ndarray, partner: np.ndarray, moments: Moments, gains: np.ndarray) -> np.ndarray:
    """Round `scaled` (filters, inputs), given in steps. The layer's inputs are those of `moments` over `gains`."""
    wanted = np.ascontiguousarray(scaled.T, np.float32)
    rounded = np.zeros((len(wanted) + 1, len(scaled)), np.float32)  # the extra row partners the odd one out
    for span, product in zip(moments.spans, moments.products, strict=True):
        carry = _carry(product / np.outer(gains[span], gains[span]), moments.count)
        errors = np.zeros_like(wanted[span])
        for place, index in enumerate(range(span.start, span.stop)):
            first = place - place % RUN
            if place == first:  # one matrix product carries all earlier errors into the next few weights
                carried = wanted[span][first : first + RUN] + carry[first : first + RUN, :first] @ errors[:first]
            value = np.rint(carried[place - first] + carry[place, first:place] @ errors[first:place])
            rounded[index] = _limited(value, rounded[partner[index]])
            errors[place] = wanted[index] - rounded[index]
    return rounded[:-1].T.astype(np.int8)


def round_plainly(scaled: np.ndarray) -> np.ndarray:
    """Round to the nearest. `weight_steps` leaves room for both weights of a pair to round up."""
    return np.rint(scaled).astype(np.int8)


def _limited(value: np.ndarray, partner: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(value, np.maximum(-PAIR_LIMIT - partner, -127)), np.minimum(PAIR_LIMIT - partner, 127))


def _carry(product: np.ndarray, rows: int) -> np.ndarray:
    """Row i holds how much of each earlier weight's error weight i should take up."""
    # Correlations from few rows are mostly chance, so they are shrunk; the constant stands for other cameras' inputs.
    diagonal = product.diagonal()
    ridge = diagonal * 0.25 * len(product) / rows + (DAMPING * diagonal.mean() or 1.0)
    upper = np.linalg.cholesky((product + np.diag(ridge))[::-1, ::-1])[::-1, ::-1]
    return np.ascontiguousarray((upper / upper.diagonal()).T, np.float32)

"""Products of a matrix and a vector that stay on the calling thread, and round the same way in any batch."""

import numpy as np

# OpenBLAS shares out products of about twice this many numbers. Its threads then spin for a tenth of a second, on the
# cores that the featurizer needs, which doubles ResNet-50's latency.
PIECE = 1 << 18


def product(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    if matrix.size <= PIECE:
        return matrix.dot(vector)
    rows = max(PIECE // len(vector), 1)
    return np.concatenate([matrix[start : start + rows] @ vector for start in range(0, len(matrix), rows)])


def row_by_row(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return rows @ matrix.T as one product a row: BLAS rounds differently for each batch size."""
    products = np.empty((len(rows), len(matrix)), np.float32)
    for at, row in enumerate(rows):
        products[at] = product(matrix, row)
    return products

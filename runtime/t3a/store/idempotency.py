"""What a posted frame was answered, kept with its row, so that the request can be repeated."""

from typing import NamedTuple

from t3a.store.reader import Reader


class Receipt(NamedTuple):
    key: str  # the client's
    digest: str  # of the request
    answer: str


def find(results: Reader, camera: str, key: str) -> Receipt | None:
    query = "SELECT token, digest, answer FROM receipts CROSS JOIN frames ON key = frame WHERE token = ? AND camera = ?"
    return Receipt(*row) if (row := results.row(query, key, results.key(camera))) else None

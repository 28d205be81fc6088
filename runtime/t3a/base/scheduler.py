"""The way to a Dask scheduler, for `t3a run` and `t3a sweep`."""

import logging
from typing import Any

from t3a.base.errors import InputError

CONNECT_SECONDS = 10
NO_WORKER = "The scheduler has no worker, so this waits for one. Start it with: dask worker %s --nthreads 1"


def connect(address: str) -> Any:
    """Return a `distributed.Client`, which the caller closes."""
    from distributed import Client

    # It logs a traceback for a lost scheduler, which its caller learns of anyway.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from None

"""Bodies on the way in, each within a limit, and errors on the way out."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import Depends, HTTPException, Request, Response
from pydantic import BaseModel, ValidationError

from t3a.base.errors import InputError

MAX_BODY = 32 << 20
STALL_SECONDS = 20.0
RETRY = {"Retry-After": "1"}


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None, **more: object) -> Response:
    return Response(json.dumps({"error": cause, **more}), status, headers, "application/json")


def announced_size(request: Request, limit: int = MAX_BODY) -> int:
    """Return the most that the body may take, or refuse it unread."""
    size = int(request.headers.get("content-length", limit))
    if size > limit:
        raise HTTPException(413, f"the body has {size:,} bytes; the limit is {limit:,}")
    return size


async def read_body(request: Request, limit: int = MAX_BODY) -> bytes:
    announced_size(request, limit)
    chunks, size, more = [], 0, True
    while more:
        try:
            message = await asyncio.wait_for(request.receive(), STALL_SECONDS)
        except asyncio.TimeoutError:
            raise HTTPException(408, f"nothing more of the body came for {STALL_SECONDS:g} s") from None
        if message["type"] != "http.request":
            raise HTTPException(400, "the client left before the end of its body")
        chunks.append(message.get("body", b""))
        size, more = size + len(chunks[-1]), message.get("more_body", False)
        if size > limit:
            raise HTTPException(413, f"the body is above the limit of {limit:,} bytes")
    return b"".join(chunks)


def json_body(shape: type[BaseModel], limit: int = MAX_BODY) -> Any:
    """It is read as JSON whatever its Content-Type says, since curl and urllib call everything a form."""

    async def read(request: Request) -> BaseModel:
        try:
            return shape.model_validate_json(await read_body(request, limit) or b"{}")
        except ValidationError as error:
            raise InputError(faults(error.errors(include_input=False))) from None

    return Depends(read)


def faults(errors: Iterable[Mapping[str, Any]]) -> str:
    """Word the first few of pydantic's findings."""
    lines = []
    for error, _ in zip(errors, range(5), strict=False):
        place = ".".join(str(step)[:80] for step in error["loc"] if step not in ("query", "header"))
        lines.append(f"{place or 'the body'}: {error['msg'].removeprefix('Value error, ')}")
    return "; ".join(lines)

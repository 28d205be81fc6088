"""The application: its routes behind one gate, and a JSON answer for every error."""

import asyncio
import json
import logging
from contextlib import suppress
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import Counter
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from t3a.base.errors import InputError, StoreBusyError, StoreFullError, T3AError
from t3a.outputs.r_tables import UnreviewedError
from t3a.web import api_routes, page_routes
from t3a.web.access import Access
from t3a.web.context import Site
from t3a.web.folder import NotFoundError
from t3a.web.marks import ConflictError
from t3a.web.messages import RETRY, faults, refusal
from t3a.web.monitoring import Monitor

log = logging.getLogger(__name__)

TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
LINGER_SECONDS = 3.0
HEADERS = {
    b"cache-control": b"no-store",
    b"content-security-policy": b"frame-ancestors 'none'",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
}


def make_app(access: Access, site: Site | None, monitor: Monitor | None = None) -> ASGIApp:
    """Without a `site` there are only the metrics and the health check."""
    # The pages that FastAPI offers for its schema load their scripts from another host.
    app = FastAPI(title="t3a", version=version("t3a"), docs_url=None, redoc_url=None, redirect_slashes=False)
    monitor = monitor or Monitor(site, site.cameras if site else None)

    # Both run on asyncio's own threads, so that they are answered while FastAPI's are all taken.
    @app.get("/health/", include_in_schema=False)
    @app.get("/health", responses={503: {"description": "It cannot do its job."}})
    async def health(request: Request) -> Response:
        found = await asyncio.to_thread(monitor.health)
        found = found if access.knows(request) else {"status": found["status"]}  # the rest names cameras
        return Response(json.dumps(found), 503 if found["status"] == "failing" else 200, None, "application/json")

    @app.get("/metrics/", include_in_schema=False)
    @app.get("/metrics", response_class=Response)
    async def metrics(request: Request) -> Response:
        return Response(await asyncio.to_thread(monitor.metrics, access.knows(request)), media_type=TEXT_FORMAT)

    if site:
        app.state.site = site
        app.include_router(api_routes.router)
        app.include_router(page_routes.router, include_in_schema=False)
        app.add_route("/page/login", access.log_in, ["POST"], include_in_schema=False)
    for kind in (HTTPException, RequestValidationError, T3AError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(_Gate, access=access, answers=monitor.requests)
    return app


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException(detail="Not Found" | "Method Not Allowed"):
            cause = f"there is no route {request.method} {request.scope['path'][:100]}; /openapi.json lists them"
            return refusal(error.status_code, cause, error.headers)
        case HTTPException():
            return refusal(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return refusal(422, faults(error.errors()))
        case ConflictError():
            return refusal(412, str(error), **error.now.model_dump(exclude={"revisions"}))
        case UnreviewedError():
            return refusal(422, str(error), unreviewed={"visits": error.visits, "reviews": error.reviews})
        case InputError():
            return refusal(404 if isinstance(error, NotFoundError) else 422, str(error))
        case StoreBusyError() | StoreFullError():
            return refusal(503, str(error), RETRY)
    return refusal(500, str(error))


class _Gate:
    """Every request passes here first, and every answer last."""

    def __init__(self, app: ASGIApp, access: Access, answers: Counter) -> None:
        self._app, self._access, self._answers = app, access, answers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, started = Request(scope), False
        unread = request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers

        async def receiving() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def discard() -> None:
            while unread:
                await receiving()

        async def sending(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, own = True, dict(message["headers"])
                message["headers"] = [*message["headers"], *(one for one in HEADERS.items() if one[0] not in own)]
                self._answers.labels(message["status"]).inc()
            elif unread and not message.get("more_body"):
                # Most clients read no answer until they have sent all, and would lose it if we hung up first.
                await send({**message, "more_body": True})
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(discard(), LINGER_SECONDS)
                message = {"type": "http.response.body"}
            await send(message)

        try:
            await (self._access.refusal(request) or self._app)(scope, receiving, sending)
        except Exception as error:
            log.exception("%s %r failed", request.method, scope["path"][:100])
            if not started:
                cause = f"t3a failed with {type(error).__name__}; the server's log has more"
                await refusal(500, cause)(scope, receiving, sending)

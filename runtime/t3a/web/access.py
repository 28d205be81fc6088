"""Who gets in: the token, and the checks that keep other sites in a reviewer's browser out."""

import hmac
import os
import re
from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from t3a.base.errors import InputError
from t3a.web.messages import refusal

LOCAL_HOST = re.compile(r"(localhost\.?|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.ASCII | re.IGNORECASE)
COOKIE_SECONDS = 30 * 86400
CHALLENGE = {"WWW-Authenticate": "Bearer"}


def token_from_environment() -> str | None:
    token = os.environ.get("T3A_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("T3A_TOKEN has a character that HTTP cannot carry; expected ASCII letters, digits and signs")
    return token or None


class Access:
    """`local` says that the server listens on a loopback address. The paths in `public` are open to all."""

    def __init__(
        self, token: str | None, *, local: bool, review: bool = True, public: tuple[str, ...] = ("/health",)
    ) -> None:
        self.closed = not (review and (token or local))  # then nothing but the public paths is served
        self._token, self._local, self._public = token, local, public
        # The cookie is not the token, and is named after it, because the ports of one host share their cookies.
        proof = hmac.new((token or "").encode(), b"t3a review page", "sha256").hexdigest()
        self._cookie = f"t3a-{proof[:8]}", proof[8:]

    def refusal(self, request: Request) -> Response | None:
        path, headers = request.scope["path"], request.headers
        if path.rstrip("/") in self._public:
            return None
        if self.closed:
            return refusal(404, "expected /metrics or /health; all else needs T3A_TOKEN, and `review` in [metrics]")
        host = headers.get("host", "")
        # A site can point its own name at 127.0.0.1, and is then of one origin with us.
        if self._local and not LOCAL_HOST.fullmatch(host):
            return refusal(403, f"the Host is {host[:100]!r}; this server answers only as localhost or 127.0.0.1")
        following_a_link = (request.method, path, headers.get("sec-fetch-dest")) == ("GET", "/", "document")
        if _from_another_site(request) and not following_a_link:
            return refusal(403, "the request comes from a page of another site, which may not use this server")
        if not self.knows(request):
            if path == "/" and "text/html" in headers.get("accept", ""):
                return HTMLResponse(Path(__file__).with_name("login.html").read_bytes(), 401, CHALLENGE)
            return refusal(401, "the token is missing or wrong; send `Authorization: Bearer` and T3A_TOKEN", CHALLENGE)
        return None

    def log_in(self, request: Request) -> Response:
        """For a request that has been let in."""
        response = Response(status_code=204)
        secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(*self._cookie, max_age=COOKIE_SECONDS, httponly=True, samesite="strict", secure=secure)
        return response

    def knows(self, request: Request) -> bool:
        """Whether it has the token, or there is none."""
        if not self._token:
            return True
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return hmac.compare_digest(given.strip().encode(), self._token.encode())
        name, proof = self._cookie
        return hmac.compare_digest(request.cookies.get(name, "").encode(errors="replace"), proof.encode())


def _from_another_site(request: Request) -> bool:
    """No script can set these headers. The first holds behind a proxy too, but plain HTTP on a LAN goes without it."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site in ("cross-site", "same-site"):
        return True
    own = origin is None or origin.partition("://")[2].lower() == request.headers.get("host", "").lower() != ""
    return not own and site != "same-origin"

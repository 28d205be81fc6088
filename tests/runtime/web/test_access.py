import re
from contextlib import closing

import pytest

from t3a.base.errors import InputError
from t3a.store import Results
from t3a.web.access import Access, token_from_environment
from t3a.web.app import make_app
from t3a.web.context import Site
from t3a.web.server import Server
from tests.cards import frames_of
from tests.runtime.web.report.stores import hourly, make_store
from tests.runtime.web.serving import Client, served

TOKEN = "s3cret"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("access") / "results", {"gate": hourly("deer")})


@pytest.fixture(scope="module")
def requests(folder):
    """One for every route but /health."""
    from t3a.web import api_routes, page_routes

    id = frames_of(folder)[0].id
    found = [("GET", "/metrics"), ("GET", "/openapi.json"), ("POST", "/page/login")]
    for route in api_routes.router.routes + page_routes.router.routes:
        path = re.sub("{.*?}", f"v{id[1:]}" if "/visits/" in route.path else id, route.path)
        found += [(method, path) for method in route.methods]
    assert len(found) > 20
    return [(method, path, None if method == "GET" else {"label": "fox"}) for method, path in found]


@pytest.fixture(scope="module")
def local(folder):
    with served(folder) as url:
        yield Client(url)


@pytest.fixture(scope="module")
def guarded(folder):
    with served(folder, TOKEN, local=False) as url:
        yield Client(url)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8733", "Origin": "http://localhost.other.example:8733"},
        {"Host": "127.0.0.1.other.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": ""},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_another_site_can_neither_read_nor_change(folder, local, requests, headers):
    for request in requests:
        reply = local.send(*request, headers)
        assert (reply.status, set(reply.json)) == (403, {"error"}), request
        assert "Access-Control-Allow-Origin" not in reply.headers
    assert frames_of(folder)[0].correction is None


def test_our_own_page_and_links_to_it_get_in(local):
    for headers in [
        {"Host": "LOCALHOST:1", "Origin": "http://localhost:1"},  # through a tunnel
        {"Host": "[::1]:8733"},
        {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"},
    ]:
        local("GET", "/v1/cameras", None, headers)
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    page = local.send("GET", "/", None, link)
    assert (page.status, page.headers["Content-Security-Policy"]) == (200, "frame-ancestors 'none'")
    assert page.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    local("GET", "/v1/cameras", None, link, status=403)


@pytest.mark.parametrize("given", [None, "Bearer", "Bearer s3cre", "Bearer s3cret2", "Bearer é", f"Basic {TOKEN}"])
def test_all_but_the_health_check_needs_the_token(folder, guarded, requests, given):
    for request in requests:
        reply = guarded.send(*request, given and {"Authorization": given})
        assert (reply.status, reply.headers["WWW-Authenticate"], set(reply.json)) == (401, "Bearer", {"error"}), request
    assert guarded.get("/health") == {"status": "ok"}
    assert frames_of(folder)[0].correction is None


def test_no_camera_is_named_without_the_token(tmp_path):
    with Results.latest(make_store(tmp_path, {"nest site": hourly("deer")})) as results:
        results.row("INSERT INTO faults VALUES (1, 'fogged', '2024-05-01T09:30:00', 0, NULL)")
    with closing(Site(tmp_path)) as site, closing(Server("127.0.0.1", 0)) as server:
        server.start(make_app(Access(TOKEN, local=True, public=("/health", "/metrics")), site))  # as under a watch
        for path, always in [("/health", b'"ok"'), ("/metrics", b"t3a_requests")]:
            bodies = [Client(server.url, token).send("GET", path).body for token in (None, "wrong", TOKEN)]
            assert [(b"nest site" in body, always in body) for body in bodies] == [(False, True)] * 2 + [(True, True)]


def test_a_browser_trades_the_token_for_a_cookie_that_other_sites_cannot_use(guarded):
    form = guarded.send("GET", "/", None, {"Accept": "text/html"})
    assert (form.status, b'type="password"' in form.body) == (401, True)
    cookie = guarded.send("POST", "/page/login", None, {"Authorization": f"bearer {TOKEN}"}).headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "SameSite=strict" in cookie, TOKEN in cookie) == (True, True, False)
    own = {"Cookie": cookie.split(";")[0], "Host": "pi.lan:8733", "Origin": "http://pi.lan:8733"}
    assert guarded("GET", "/v1/cameras", None, own)["items"]
    guarded("GET", "/v1/cameras", None, own | {"Origin": "http://pi.lan:8080"}, status=403)
    guarded("GET", "/v1/cameras", None, own | {"Cookie": own["Cookie"] + "0"}, status=401)


def test_the_token_from_the_environment(monkeypatch):
    for typed, meant in [("", None), (" ", None), ("abc\n", "abc")]:
        monkeypatch.setenv("T3A_TOKEN", typed)
        assert token_from_environment() == meant
    monkeypatch.setenv("T3A_TOKEN", "säure")
    with pytest.raises(InputError, match="ASCII"):
        token_from_environment()

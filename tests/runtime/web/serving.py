"""A real server in this process, and a plain HTTP client."""

import json
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from io import BytesIO
from urllib.parse import urlsplit

from PIL import Image

from t3a.engine.pipeline import Pipeline
from t3a.model import Model
from t3a.web.access import Access
from t3a.web.app import make_app
from t3a.web.context import Site
from t3a.web.server import Server


@contextmanager
def running(folder, token=None, *, model=None, local=True, **options):
    """Yield the address and the `Site`. With `local` False it behaves as on a LAN, but still listens on loopback."""
    with ExitStack() as stack:
        pipeline = model and stack.enter_context(Pipeline(Model.open(model), folder, threads=1))
        site = stack.enter_context(closing(Site(folder, pipeline, **options)))
        server = stack.enter_context(closing(Server("127.0.0.1", 0)))
        server.start(make_app(Access(token, local=local), site))
        yield server.url, site


@contextmanager
def served(folder, token=None, **options):
    with running(folder, token, **options) as (url, _):
        yield url


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body)


class Client:
    def __init__(self, url, token=None):
        self.address = urlsplit(url).hostname, urlsplit(url).port
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method, path, body=None, headers=None):
        body = json.dumps(body) if isinstance(body, dict) else body
        with closing(HTTPConnection(*self.address, timeout=60)) as connection:
            connection.request(method, path, body, self._headers | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def __call__(self, method, path, body=None, headers=None, status=200):
        """Return the JSON of an answer that must have this status."""
        reply = self.send(method, path, body, headers)
        assert reply.status == status, reply.body
        return reply.json

    def get(self, path, status=200):
        return self("GET", path, status=status)

    def all(self, path):
        items, cursor = [], ""
        while cursor is not None:
            page = self.get(f"{path}{'&' if '?' in path else '?'}cursor={cursor}")
            items, cursor = items + page["items"], page["next"]
        return items


def encoded(pixels, format="PNG"):
    file = BytesIO()
    Image.fromarray(pixels).save(file, format)
    return file.getvalue()

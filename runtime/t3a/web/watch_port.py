"""A watch on its port: its metrics and health, and where it is safe, the review page and the API."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from t3a.engine.pipeline import Pipeline
from t3a.sources.live.config import MetricsConfig
from t3a.sources.live.watch import Watch
from t3a.web.access import Access, token_from_environment
from t3a.web.app import make_app
from t3a.web.context import Site
from t3a.web.monitoring import Monitor
from t3a.web.server import Server

log = logging.getLogger(__name__)

FINISH_SECONDS = 1.0  # for the requests in hand, of the few that a watch has to stop


def take_port(config: MetricsConfig) -> tuple[Server, Access]:
    """The part of `serving` that can fail."""
    token = token_from_environment()
    server = Server(config.host, config.port, fix="Choose another host or port in [metrics].")
    return server, Access(token, local=server.local, review=config.review, public=("/health", "/metrics"))


@contextmanager
def serving(config: MetricsConfig, watch: Watch, pipeline: Pipeline) -> Iterator[None]:
    assert pipeline.folder
    with ExitStack() as stack:
        (server, access), site = take_port(config), None
        stack.callback(server.close)
        if not access.closed:
            site = stack.enter_context(closing(Site(pipeline.folder, pipeline, people=config.people)))
        server.start(make_app(access, site, Monitor(site, pipeline.cameras, watch)))
        stack.callback(server.close, FINISH_SECONDS)  # before the site
        log.info("serving /metrics and /health on %s:%d", config.host, config.port)
        if config.review:
            log.info("the review page and the API %s", f"are at {server.url}" if site else "need T3A_TOKEN there")
        yield

"""A connection to an MQTT broker."""

import ssl
import sys
import threading
from collections.abc import Sequence
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from t3a.base.errors import InputError
from t3a.sources.live.config import MqttConfig
from t3a.sources.live.tls import client_context

KEEPALIVE = 15  # seconds; a silent broker is given up after twice this
LONGEST_WAIT = 4  # seconds between attempts

Publication = tuple[str, str | bytes, bool]  # a topic, a payload, and whether the broker retains it


class Broker:
    """One connection, which paho's thread makes again for ever."""

    def __init__(self, config: MqttConfig, client_id: str) -> None:
        self.shown = "MQTT broker {}:{}".format(*config.address)
        self.connected = False
        self.problem: str | None = None
        self.sessions = 0  # times that it has connected
        self.changed = threading.Condition()
        self._acknowledged: set[int] = set()
        self._address = config.address
        self.client = client = Client(CallbackAPIVersion.VERSION2, client_id=client_id)
        if config.username:
            client.username_pw_set(config.username, config.password.get_secret_value() if config.password else None)
        if config.tls:
            client.tls_set_context(_tls_context(config))
        client.reconnect_delay_set(1, LONGEST_WAIT)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect, client.on_publish = self._on_disconnect, self._on_publish

    def start(self) -> None:
        self.client.connect_async(*self._address, keepalive=KEEPALIVE)
        self.client.loop_start()

    def send(self, messages: Sequence[Publication]) -> set[int]:
        """Return ids for `confirmed`. paho sends the messages again on each connection, until they are."""
        return {self.client.publish(topic, payload, qos=1, retain=retain).mid for topic, payload, retain in messages}

    def confirmed(self, ids: set[int], timeout: float) -> bool:
        with self.changed:
            if done := self.changed.wait_for(lambda: ids <= self._acknowledged, timeout):
                self._acknowledged -= ids
            return done

    def close(self) -> None:
        """paho's thread is not waited for, because it may be in the middle of connecting."""
        self.client.disconnect()

    def _set(self, problem: str | None) -> None:
        with self.changed:
            self.connected, self.problem = problem is None, problem
            self.sessions += problem is None
            self.changed.notify_all()

    def _on_connect(self, client: Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if not reason.is_failure:
            self._set(None)
        elif str(reason) in ("Bad user name or password", "Not authorized"):
            self._set("wrong user name or password")
        else:
            self._set(f"it refused this client ({reason})")

    def _on_connect_fail(self, client: Client, data: Any) -> None:
        error = sys.exc_info()[1]  # paho calls this while it handles the error
        if isinstance(error, ssl.SSLCertVerificationError):
            self._set(f"its certificate is not trusted ({error.verify_message}); see ca_file")
        else:
            self._set(f"it cannot be reached ({getattr(error, 'strerror', None) or error})")

    def _on_disconnect(self, client: Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if self.connected:
            self._set("the connection was lost")
        elif self.problem is None:
            self._set("it hung up, or does not answer; do port and tls match its listener?")

    def _on_publish(self, client: Client, data: Any, id: int, reason: Any, properties: Any) -> None:
        with self.changed:
            self._acknowledged.add(id)
            self.changed.notify_all()


def _tls_context(config: MqttConfig) -> ssl.SSLContext:
    context = client_context(config.ca_file)
    try:
        if config.cert_file:
            context.load_cert_chain(config.cert_file, config.key_file, password="")  # or OpenSSL would prompt
    except OSError as error:
        files = ", ".join(str(file) for file in (config.cert_file, config.key_file) if file)
        raise InputError(f"[mqtt] cannot load {files}: {error.strerror}. Expected unencrypted PEM files.") from None
    return context

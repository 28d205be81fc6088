"""Delivers the outbox's messages to an MQTT broker, and tells it what is available."""

import hashlib
import json
import logging
import socket
import ssl
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from t3a.base.errors import InputError
from t3a.sources.live.config import MqttConfig, topic_level
from t3a.sources.live.home_assistant import discovery
from t3a.sources.live.status import CameraStatus
from t3a.sources.live.tls import client_context
from t3a.store.outbox import MQTT, Message, Outbox

log = logging.getLogger(__name__)

KEEPALIVE = 15  # seconds; a silent broker is given up after twice this
LONGEST_WAIT = 4  # seconds between attempts
GOODBYE_SECONDS = 0.5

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


class Publisher:
    """One event is in flight at a time, so they arrive in order, and paho's own queue never grows."""

    def __init__(self, config: MqttConfig, cameras: Sequence[CameraStatus], roles: Mapping[str, str]) -> None:
        self._config, self._status_topic = config, f"{config.topic}/status"
        self._cameras: list[CameraStatus] = []
        self.describe(cameras, roles)
        # The same id after a restart, so that the broker drops the old session, and its will, before this one begins.
        identity = json.dumps([socket.gethostname(), config.topic, [camera.name for camera in cameras]])
        self.broker = Broker(config, config.client_id or f"t3a{hashlib.sha256(identity.encode()).hexdigest()[:16]}")
        self.broker.client.will_set(self._status_topic, "offline", qos=1, retain=True)
        self._said: str | None = ""

    def describe(self, cameras: Sequence[CameraStatus], roles: Mapping[str, str]) -> None:
        """Take these cameras and classes from now on. A camera that is no longer among them is offline."""
        gone = {camera.name for camera in self._cameras} - {camera.name for camera in cameras}
        empty, found = [name for name, role in roles.items() if role == "empty"], dict[str, str]()
        for camera in cameras if self._config.home_assistant else ():
            found |= discovery(self._config, camera.name, self._topic(camera.name), self._status_topic, empty)
        self._discovery, self._cameras = found, [*map(CameraStatus, sorted(gone)), *cameras]

    def run(self, outbox: Outbox, stop: threading.Event) -> None:
        broker, session = self.broker, 0
        told: dict[str, str] = {}
        broker.start()
        while not stop.is_set():
            self._report()
            if not broker.connected:
                stop.wait(0.2)
                continue
            if session != broker.sessions:  # a broker that was restarted may have forgotten what it retained
                session, told = broker.sessions, {}
            if news := {topic: text for topic, text in self._retained().items() if told.get(topic) != text}:
                self._deliver([(topic, text, True) for topic, text in news.items()], stop)
                told.update(news)
            elif (message := outbox.next(MQTT, 0.25)) and self._deliver(self._of_event(message), stop):
                outbox.delivered(MQTT, message)
        goodbye = [(self._status_topic, "offline", True)]
        if not broker.connected or broker.confirmed(broker.send(goodbye), GOODBYE_SECONDS):
            broker.close()  # otherwise the will says it

    def _deliver(self, messages: list[Publication], stop: threading.Event) -> bool:
        ids = self.broker.send(messages)
        while not self.broker.confirmed(ids, 0.2):
            self._report()
            if stop.is_set():
                return False
        return True

    def _retained(self) -> dict[str, str]:
        retained = dict(self._discovery)
        for camera in self._cameras:
            retained[f"{self._topic(camera.name)}/status"] = "online" if camera.state == "live" else "offline"
            if camera.faults is not None:
                message = {"camera": camera.name, "faults": [fault.as_json() for fault in camera.faults]}
                retained[f"{self._topic(camera.name)}/faults"] = json.dumps(message)
        return retained | {self._status_topic: "online"}

    def _of_event(self, message: Message) -> list[Publication]:
        topic = self._topic(json.loads(message.event)["camera"])
        snapshot: list[Publication] = [(f"{topic}/snapshot", message.snapshot, True)] if message.snapshot else []
        return [*snapshot, (f"{topic}/state", message.event, True), (f"{topic}/events", message.event, False)]

    def _topic(self, camera: str) -> str:
        return f"{self._config.topic}/{topic_level(camera)}"

    def _report(self) -> None:
        problem = self.broker.problem
        if problem and problem != self._said:
            log.warning("the %s is away: %s. Events wait for it.", self.broker.shown, problem)
            self._said = problem
        elif self.broker.connected and self._said is not None:
            log.info("connected to the %s", self.broker.shown)
            self._said = None

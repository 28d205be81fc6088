"""Delivers the outbox's messages to an MQTT broker, and keeps what that retains up to date."""

import hashlib
import io
import json
import logging
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress

from PIL import Image

from t3a.base.atomic import replacing
from t3a.domain.privacy import is_private_label
from t3a.domain.visits import VisitRules
from t3a.engine.cameras import Cameras
from t3a.sources.live.config import Config, topic_level
from t3a.sources.live.home_assistant import discovery
from t3a.sources.live.live_camera import LiveCamera
from t3a.sources.live.mqtt import Broker, Publication
from t3a.store import Results
from t3a.store.outbox import MQTT, Message, Outbox

log = logging.getLogger(__name__)

GOODBYE_SECONDS = 0.5
SNAPSHOT_SIDE = 640
TOPICS = "mqtt-topics.txt"  # in the results folder: those that the broker may retain, for a later run to clear


class Publisher:
    """One message is in flight at a time, so they arrive in order, and paho's own queue never grows."""

    def __init__(self, config: Config, source: Cameras, cameras: Mapping[str, LiveCamera]) -> None:
        assert config.mqtt
        self._config, self._status_topic = config.mqtt, f"{config.mqtt.topic}/status"
        self._source, self._people, self._file = source, config.shows_people, config.out / TOPICS
        self.describe(cameras)
        sees_people = any(is_private_label(label, source.model) for label in source.model.classes)
        if self._config.snapshots and not (self._people or sees_people or any(one.detects for one in cameras.values())):
            log.warning("the model has no class for people, so a snapshot may show one although people = false")
        # The same id after a restart, so that the broker drops the old session, and its will, before this one begins.
        identity = json.dumps([socket.gethostname(), self._config.topic, list(cameras)]).encode()
        self.broker = Broker(self._config, self._config.client_id or f"t3a{hashlib.sha256(identity).hexdigest()[:16]}")
        self.broker.client.will_set(self._status_topic, "offline", qos=1, retain=True)
        self._said: str | None = ""
        self._shown: dict[str, str] = {}  # the frame of each snapshot, while its visit may yet turn out to be private
        with Results.latest(config.out) as results:
            watched = [one.name for one in results.cameras() if one.seen and VisitRules.of(one).continuous]
        self._listed = {topic for name in watched for topic in self._topics_of(name, ["any"])}
        with suppress(FileNotFoundError):
            self._listed = set(self._file.read_text("utf-8").splitlines())
        # What an earlier run left must go if it may show a person, or if the camera has been removed since.
        left = [f"{self._topic(name)}/snapshot" for name in cameras if not (self._people and name in watched)]
        left += [f"{self._topic(name)}/state" for name in cameras if name not in watched]
        self._latest: dict[str, str | bytes] = dict.fromkeys(self._listed.intersection(left), "")

    def describe(self, cameras: Mapping[str, LiveCamera]) -> None:
        """Take these cameras from now on. Whatever the broker has of others is cleared."""
        model, topics = self._source.model, dict[str, str | None]()
        for name, camera in cameras.items():
            ignored = [model.spellings.get(one, one) for one in model.classes if not camera.wanted.has(one)]
            empty = [label for label in model.labels if model.role_of(label) == "empty"]
            topics |= self._topics_of(name, empty if model.has_empty or camera.detects else ignored)
        self._described = topics, cameras

    def run(self, outbox: Outbox, stop: threading.Event) -> None:
        broker, session = self.broker, 0
        told: dict[str, str | bytes] = {}
        broker.start()
        while not stop.is_set():
            self._report()
            if not broker.connected:
                stop.wait(0.2)
                continue
            if session != broker.sessions:  # a broker that was restarted may have forgotten what it retained
                session, told = broker.sessions, {}
            topics, cameras = self._described
            retained = self._retained(topics, cameras)
            news: list[Publication] = [(key, text, True) for key, text in retained.items() if told.get(key) != text]
            message = None if news else outbox.next(MQTT, 0.25)
            if self._deliver(news := self._of_message(message, topics) if message else news, stop):
                told |= {topic: payload for topic, payload, retain in news if retain}
                self._list(set(topics))
                if message:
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

    def _topics_of(self, camera: str, vacant: list[str]) -> dict[str, str | None]:
        """Return those that are retained, with the payloads that never change."""
        topic, config = self._topic(camera), self._config
        found = discovery(config, camera, topic, self._status_topic, vacant) if config.home_assistant else {}
        leaves = ["status", "faults", "state", *["snapshot"] * config.snapshots]
        return {**found, **dict.fromkeys(f"{topic}/{leaf}" for leaf in leaves)}

    def _retained(self, topics: Mapping[str, str | None], cameras: Mapping[str, LiveCamera]) -> dict[str, str | bytes]:
        """Return what the broker should hold. An empty payload clears a topic."""
        latest = self._latest = {topic: payload for topic, payload in self._latest.items() if topic in topics}
        faults = self._source.faults()
        for name, camera in cameras.items():
            topic = self._topic(name)
            latest[f"{topic}/status"] = "online" if camera.status.state == "live" else "offline"
            found = [fault.as_json() for fault in faults.get(name, ())]
            latest[f"{topic}/faults"] = json.dumps({"camera": name, "faults": found})
            if state := self._source.state(name):
                latest[f"{topic}/state"] = json.dumps(state)
            if latest.get(f"{topic}/snapshot") and not self._may_show(self._shown[name]):
                latest[f"{topic}/snapshot"] = ""
        fixed = {topic: payload for topic, payload in topics.items() if payload}
        return {**dict.fromkeys(self._listed - topics.keys(), ""), **fixed, **latest, self._status_topic: "online"}

    def _of_message(self, message: Message, topics: Mapping[str, str | None]) -> list[Publication]:
        said = json.loads(message.event)
        topic, frame, retained = self._topic(name := said["camera"]), said["best_frame"], dict[str, str | bytes]()
        if f"{topic}/snapshot" in topics:
            jpeg = self._source.picture(frame) if self._may_show(frame) else None
            if jpeg or self._latest.get(f"{topic}/snapshot"):  # an earlier picture must not pass for this visit's
                retained[f"{topic}/snapshot"], self._shown[name] = _snapshot(jpeg) if jpeg else "", frame
        if f"{topic}/state" in topics and not self._source.state(name):
            retained[f"{topic}/state"] = message.event
        self._latest |= retained
        return [*((key, payload, True) for key, payload in retained.items()), (f"{topic}/events", message.event, False)]

    def _may_show(self, frame: str) -> bool:
        return self._people or not self._source.is_private(frame)

    def _list(self, topics: set[str]) -> None:
        if topics != self._listed:
            with suppress(OSError):  # on a full disk, it is tried again
                with replacing(self._file) as draft:
                    draft.write_text("".join(f"{topic}\n" for topic in sorted(topics)), "utf-8")
                self._listed = topics

    def _topic(self, camera: str) -> str:
        return f"{self._config.topic}/{topic_level(camera)}"

    def _report(self) -> None:
        problem = self.broker.problem
        if problem and problem != self._said:
            log.warning("the %s is away: %s. Messages wait for it.", self.broker.shown, problem)
            self._said = problem
        elif self.broker.connected and self._said is not None:
            log.info("connected to the %s", self.broker.shown)
            self._said = None


def _snapshot(jpeg: bytes) -> bytes:
    image, file = Image.open(io.BytesIO(jpeg)), io.BytesIO()
    if max(image.size) <= SNAPSHOT_SIDE:
        return jpeg
    image.thumbnail((SNAPSHOT_SIDE, SNAPSHOT_SIDE), Image.Resampling.BILINEAR, reducing_gap=1.0)
    image.save(file, "JPEG")
    return file.getvalue()

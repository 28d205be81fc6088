"""The TOML file that `t3a watch` takes. No message about it quotes a value that could be a password."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from t3a.adjusters import ADJUSTERS
from t3a.base.errors import InputError
from t3a.base.names import checked_name, match, unknown
from t3a.base.toml_config import Table, read_toml
from t3a.domain.records import ModelRecord
from t3a.domain.visits import VisitRules
from t3a.engine.cameras.announcer import Wanted
from t3a.media import Crop
from t3a.model import Model
from t3a.sources.live.address import Address, expand
from t3a.store.retention import checked_age, checked_size

SOURCES = ("url", "file", "folder", "webcam")
APPLIES_TO = {
    "fps": ("url", "file", "webcam"),
    "motion": ("url", "file", "webcam"),
    "transport": ("url",),
    "loop": ("file",),
}
USUAL_MOTION = 0.005


def _address(text: object) -> Address:
    return Address.parse(str(text))


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    if re.search(r"\w\w:/", path.as_posix()):
        raise ValueError("expected a path. A camera's URL goes under the key url")
    return (info.context or Path()) / path.expanduser()


def _host(host: str) -> str:
    if not re.fullmatch(
        r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F:.]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*", host[:253], re.ASCII
    ):
        raise ValueError("expected a host's name or IP address alone; the port and the credentials have their own keys")
    return host


def _topic(topic: str) -> str:
    if not re.fullmatch(r"[^+#$][^+#]{0,199}", topic := topic.strip("/")) or not topic.isprintable():
        raise ValueError("expected the start of an MQTT topic, without + or #, such as 'farm/t3a'")
    return topic


Place = Annotated[Path, AfterValidator(_beside_config)]
Host = Annotated[str, AfterValidator(_host)]
Topic = Annotated[str, AfterValidator(_topic)]
Labels = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Table(Table):
    @field_validator("*", mode="before")
    @classmethod
    def _from_environment(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, list):
            return [expand(item) if isinstance(item, str) else item for item in value]
        return expand(value) if isinstance(value, str) and info.field_name != "url" else value


class CameraConfig(_Table):
    url: Annotated[Address, PlainValidator(_address)] | None = None
    file: Place | None = None
    folder: Place | None = None
    webcam: int | str | None = None
    fps: float = Field(default=1.0, gt=0, le=120)
    crop: str | None = None
    adjuster: str | None = None
    min_confidence: float | None = Field(default=None, ge=0, le=1)
    motion: float = Field(default=0.0, ge=0, lt=1)  # the share of the picture that must change; 0 takes every frame
    timeout: float = Field(default=10.0, ge=1, le=3600)
    transport: Literal["tcp", "udp"] = "tcp"
    ca_file: Place | None = None
    verify: bool = True
    loop: bool = True
    labels: Labels | None = None
    ignore: Labels | None = None

    @property
    def kind(self) -> str:
        return next(kind for kind in SOURCES if getattr(self, kind) is not None)

    @property
    def shown(self) -> str:
        return self.url.shown if self.url else f"{self.kind} {getattr(self, self.kind)}"

    @field_validator("motion", mode="before")
    @classmethod
    def _motion(cls, value: Any) -> Any:
        return USUAL_MOTION if value is True else value

    @field_validator("transport", mode="before")
    @classmethod
    def _transport(cls, value: Any) -> Any:
        return expand(str(value)).lower()

    @field_validator("webcam", mode="before")
    @classmethod
    def _webcam(cls, value: Any) -> int | str:
        text = expand(str(value))
        if "://" in text or type(value) not in (int, str):
            raise ValueError("expected a number such as 0, or a device such as '/dev/video0'. A URL goes under url")
        return int(text) if text.isdecimal() else text

    @field_validator("crop")
    @classmethod
    def _crop(cls, text: str) -> str | None:
        return text if Crop.parse(text) else None

    @field_validator("adjuster")
    @classmethod
    def _adjuster(cls, name: str) -> str:
        if (known := match(name, ADJUSTERS)) is None:
            raise ValueError(unknown("adjuster", name, list(ADJUSTERS)))
        return known

    @model_validator(mode="after")
    def _one_source(self) -> "CameraConfig":
        if sum(getattr(self, kind) is not None for kind in SOURCES) != 1:
            raise ValueError(f"expected exactly one of the keys {', '.join(SOURCES)}")
        for key, kinds in APPLIES_TO.items():
            if key in self.model_fields_set and self.kind not in kinds:
                raise ValueError(f"{key} goes with {' or '.join(kinds)}, and not with {self.kind}; remove it")
        return self

    @model_validator(mode="after")
    def _trust(self) -> "CameraConfig":
        for key in self.model_fields_set & {"ca_file", "verify"}:
            if not (self.url and self.url.encrypted):
                raise ValueError(f"{key} goes with a url that starts with https:// or rtsps://; remove it")
        if self.ca_file and not self.verify:
            raise ValueError("ca_file has no effect with verify = false; remove one of them")
        return self


class EventsConfig(_Table):
    labels: Labels | None = None
    ignore: Labels = ()
    gap: float = Field(default=VisitRules.gap, gt=0)
    lasting: int = Field(default=VisitRules.lasting, ge=1, le=1000)
    max_length: float | None = Field(default=None, gt=0)

    @property
    def rules(self) -> VisitRules:
        return VisitRules(self.gap, self.lasting, self.max_length, continuous=True)


class MqttConfig(_Table):
    host: Host
    port: int | None = Field(default=None, ge=1, le=65535)
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca_file: Place | None = None
    cert_file: Place | None = None
    key_file: Place | None = None
    topic: Topic = "t3a"
    client_id: str | None = None
    snapshots: bool = True
    home_assistant: bool = True
    discovery_topic: Topic = "homeassistant"

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)

    @model_validator(mode="after")
    def _complete(self) -> "MqttConfig":
        needs = {"password": "username", "ca_file": "tls", "cert_file": "tls", "key_file": "cert_file"}
        for key, needed in needs.items():
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"{key} has no effect without {needed}; set that too")
        return self


class MetricsConfig(_Table):
    host: Host = "127.0.0.1"
    port: int = Field(default=9733, ge=1, le=65535)
    review: bool = True  # with the API; beyond this machine, only if there is a token
    people: bool = True


class Config(_Table):
    model: Place
    out: Place
    device: Literal["auto", "cuda", "cpu"] = "auto"
    precision: Literal["auto", "fp32", "fp16", "int8"] = "auto"
    commit_seconds: float = Field(default=10.0, ge=0.25, le=600)
    max_size: Annotated[int, BeforeValidator(checked_size)] | None = None
    max_age: Annotated[int, BeforeValidator(checked_age)] | None = None
    people: bool = True
    cameras: dict[str, CameraConfig] = Field(min_length=1)
    events: EventsConfig = EventsConfig()
    mqtt: MqttConfig | None = None
    metrics: MetricsConfig | None = None

    @property
    def shows_people(self) -> bool:
        return self.people and (self.metrics is None or self.metrics.people)

    def wanted(self, name: str, model: Model) -> Wanted:
        """A camera's own `labels` and `ignore` take the place of those in [events], and its `labels` of both."""
        camera, known = self.cameras[name], ModelRecord.of(model, "").labels

        def spelled(labels: tuple[str, ...]) -> frozenset[str]:
            if strange := [label for label in labels if match(label, known) is None]:
                raise InputError(f"among the labels for camera {name}, {unknown('class', strange[0], known)}")
            return frozenset(match(label, known) or label for label in labels)

        labels, ignore = (self.events.labels, self.events.ignore) if camera.labels is None else (camera.labels, ())
        ignore = ignore if camera.ignore is None else camera.ignore
        return Wanted(None if labels is None else spelled(labels), spelled(ignore), camera.min_confidence)

    @field_validator("cameras")
    @classmethod
    def _names(cls, cameras: dict[str, CameraConfig]) -> dict[str, CameraConfig]:
        levels: dict[str, str] = {}
        for name in cameras:
            if (other := levels.setdefault(topic_level(checked_name("camera", name)), name)) != name:
                raise ValueError(f"{other!r} and {name!r} would share one MQTT topic; rename one")
        return cameras


def topic_level(camera: str) -> str:
    return re.sub(r"[/+#]", "_", camera)


def read_config(path: Path) -> Config:
    return read_toml(path, Config)

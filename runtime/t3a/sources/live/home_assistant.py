"""The retained messages from which Home Assistant makes a device of each camera."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from t3a.sources.live.config import MqttConfig


def discovery(config: MqttConfig, camera: str, topic: str, status_topic: str, vacant: Sequence[str]) -> dict[str, str]:
    """Return payloads by topic. `topic` is the camera's. Without labels that mean `vacant`, it has no occupancy."""
    device = f"t3a_{hashlib.sha256(topic.encode()).hexdigest()[:16]}"  # ids must be ASCII, and names need not be
    occupied = f"value_json.type == 'start' and value_json.label not in {json.dumps(list(vacant), ensure_ascii=False)}"
    entities: dict[tuple[str, str], dict[str, Any]] = {
        ("sensor", "label"): {
            "state_topic": f"{topic}/state",
            "value_template": "{{ value_json.label }}",
            "json_attributes_topic": f"{topic}/state",
        },
        ("binary_sensor", "occupancy"): {
            "device_class": "occupancy",
            "state_topic": f"{topic}/state",
            "value_template": f"{{{{ 'ON' if {occupied} else 'OFF' }}}}",
        },
        ("binary_sensor", "connection"): {
            "device_class": "connectivity",
            "entity_category": "diagnostic",
            "state_topic": f"{topic}/status",
            "payload_on": "online",
            "payload_off": "offline",
        },
        ("binary_sensor", "view"): {
            "device_class": "problem",
            "entity_category": "diagnostic",
            "state_topic": f"{topic}/faults",
            "value_template": "{{ 'ON' if value_json.faults else 'OFF' }}",
            "json_attributes_topic": f"{topic}/faults",
        },
    }
    if not vacant:
        del entities["binary_sensor", "occupancy"]
    if config.snapshots:
        entities["image", "snapshot"] = {"image_topic": f"{topic}/snapshot", "content_type": "image/jpeg"}
    shared = {
        "availability_topic": status_topic,
        "device": {"identifiers": [device], "name": camera, "model": "t3a camera"},
        "origin": {"name": "t3a"},
    }
    return {
        f"{config.discovery_topic}/{component}/{device}/{name}/config": json.dumps(
            {"name": name.capitalize(), "unique_id": f"{device}_{name}", **entity, **shared}
        )
        for (component, name), entity in entities.items()
    }

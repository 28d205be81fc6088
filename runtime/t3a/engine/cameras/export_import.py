"""One camera's learning as a file, which another results folder with the same featurizer can take."""

import copy
import io
import json
from dataclasses import asdict, dataclass

import numpy as np

from t3a.adjusters import Adjuster, Head, Tuning, make_adjuster
from t3a.adjusters.carrying import carry
from t3a.base.errors import InputError
from t3a.domain.records import CameraRecord, ModelRecord
from t3a.engine.cameras.camera import Camera
from t3a.engine.cameras.model_change import resumed, successor
from t3a.store import Results, reviews, summaries

VERSION = 1
IDS = "support_ids", "correction_ids"  # the arrays that name frames, by their seq


@dataclass(frozen=True)
class Learning:
    """The head goes with it, because an adjuster's state means nothing without."""

    model: ModelRecord
    head: Head
    camera: CameraRecord
    adjuster: Adjuster
    origin: str  # the id of its results folder
    revision: int  # of that folder's log of reviews

    @classmethod
    def of(cls, results: Results, name: str) -> "Learning":
        camera = resumed(results, results.camera(name))
        origin, revision = summaries.folder_id(results), reviews.revision(results)
        return cls(results.model, results.head, camera.record, camera.adjuster, origin, revision)

    def to_bytes(self) -> bytes:
        model, camera = asdict(self.model), asdict(self.camera)
        about = {
            "version": VERSION,
            "model": {key: model[key] for key in ("id", "precision", "classes", "roles", "tuning", "featurizer")},
            "camera": {key: camera[key] for key in ("name", "adjuster", "max_supports", "frozen", "next_seq")},
            "crop": self.camera.settings.get("crop"),
            "origin": self.origin,
            "revision": self.revision,
        }
        arrays = {f"head_{name}": array for name, array in self.head.to_arrays().items()} | self.adjuster.state()
        file = io.BytesIO()
        np.savez(file, camera=np.frombuffer(json.dumps(about).encode(), np.uint8), **arrays)  # type: ignore[arg-type]
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, shown: str = "the file") -> "Learning":
        try:
            arrays = dict(np.lib.npyio.NpzFile(io.BytesIO(content)))
            about = json.loads(arrays["camera"].tobytes())
            if about["version"] > VERSION:
                raise InputError(f"{shown} has version {about['version']}; expected {VERSION}. Upgrade t3a.")
            said = about["model"]
            model = ModelRecord(**said | {"classes": tuple(said["classes"]), "tuning": Tuning(**said["tuning"])})
            head = Head.from_arrays({name[5:]: array for name, array in arrays.items() if name.startswith("head_")})
            camera = CameraRecord(model=model.id, settings={"crop": about["crop"]}, **about["camera"])
            adjuster = make_adjuster(camera.adjuster, head, model.tuning, max_supports=camera.max_supports)
            adjuster.load_state(arrays)
            if len(model.classes) != len(head.bias) or not 0 <= camera.next_seq < 1 << 48:
                raise ValueError("its parts disagree")
            return cls(model, head, camera, adjuster, about["origin"], int(about["revision"]))
        except InputError:
            raise
        except Exception as error:  # zipfile and NumPy raise many types on damaged data
            raise InputError(
                f"{shown} is damaged, or is not one that `t3a streams RESULTS export` wrote ({error})"
            ) from error

    def check_fits(self, results: Results) -> None:
        if not (self.model.shares_featurizer(results.model) or self.model.id in results.compatible_models()):
            unnamed = not (self.model.featurizer and results.model.featurizer)
            raise InputError(
                f"the camera learned beside the model {self.model.id}, and {results.folder} uses {results.model.id}, "
                + (
                    "which may have another featurizer: an older release did not record that. Use `t3a run` or "
                    "`t3a watch` on both folders once, and export again."
                    if unnamed
                    else "which has another featurizer. Move one of the folders to the other's model with "
                    "`t3a upgrade` first."
                )
            )

    def as_camera(self, present: CameraRecord, results: Results) -> Camera:
        """Return a camera of these results, which may be new, with this learning."""
        record, name = copy.deepcopy(present), present.name
        record.settings = self.camera.settings | record.settings if not record.next_seq else record.settings
        same, state = self.model.id == results.model.id, self.adjuster.state()
        head = results.head if same else self.head  # the same arrays, so all cameras share one copy
        adjuster = make_adjuster(self.camera.adjuster, head, self.model.tuning, max_supports=self.camera.max_supports)
        known = results.find_camera(self.camera.name) if self.origin == summaries.folder_id(results) else None
        own = known is not None and known.name == name and self.camera.next_seq <= record.next_seq
        if not own:  # its frames are counted after those that are here, so that none is taken for another
            state |= {key: state[key] + record.next_seq * (state[key] >= 0) for key in IDS if key in state}
            record.next_seq += self.camera.next_seq
        adjuster.load_state(state)
        if not same:
            old, adjuster = adjuster, successor(name, adjuster, results.model, results.head)
            carry(old, adjuster, self.model.places_in(results.model))
        record.model, record.frozen = results.model.id, bool(self.camera.frozen)
        record.adjuster, record.max_supports = adjuster.name, adjuster.max_supports
        camera = Camera(results.model, record, adjuster)
        if own:
            camera.withdraw_outdated(results, self.revision)
        return camera

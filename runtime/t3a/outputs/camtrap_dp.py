"""Camtrap DP 1.0.2, which GBIF and camtrapR take. What the store cannot know is asked for, and never made up."""

import json
import logging
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from t3a.base.errors import InputError
from t3a.domain.records import FileRecord, FrameRecord, stable_id
from t3a.domain.tally import Sighting
from t3a.outputs.deployments import Deployment, read_deployments, read_species
from t3a.outputs.file_writer import AddRow, Cell, rounded, writing, writing_table
from t3a.outputs.options import Options
from t3a.outputs.safe_paths import check_folder
from t3a.outputs.sightings import by_file, file_labels
from t3a.store import Results, summaries
from t3a.store.deployments import kept_deployments
from t3a.store.visits import CameraVisits

logger = logging.getLogger(__name__)

STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
PACKAGE = "datapackage.json"
TABLES = {
    "deployments": (
        "deploymentID", "locationID", "locationName", "latitude", "longitude", "coordinateUncertainty",
        "deploymentStart", "deploymentEnd", "setupBy", "cameraID", "cameraModel", "cameraDelay", "cameraHeight",
        "cameraDepth", "cameraTilt", "cameraHeading", "detectionDistance", "timestampIssues", "baitUse", "featureType",
        "habitat", "deploymentGroups", "deploymentTags", "deploymentComments",
    ),
    "media": (
        "mediaID", "deploymentID", "captureMethod", "timestamp", "filePath", "filePublic", "fileName", "fileMediatype",
        "exifData", "favorite", "mediaComments",
    ),
    "observations": (
        "observationID", "deploymentID", "mediaID", "eventID", "eventStart", "eventEnd", "observationLevel",
        "observationType", "cameraSetupType", "scientificName", "count", "lifeStage", "sex", "behavior", "individualID",
        "individualPositionRadius", "individualPositionAngle", "individualSpeed", "bboxX", "bboxY", "bboxWidth",
        "bboxHeight", "classificationMethod", "classifiedBy", "classificationTimestamp", "classificationProbability",
        "observationTags", "observationComments",
    ),
}  # fmt: skip
ROLE_TYPES = {"empty": "blank", "person": "human", "vehicle": "vehicle", "unknown": "unknown"}
# Python's own table differs from one machine to the next.
SUBTYPES = {
    **dict.fromkeys(("jpg", "jpe", "jfif"), "jpeg"),
    "tif": "tiff", "avi": "x-msvideo", "mov": "quicktime", "mkv": "x-matroska", "m4v": "mp4", "asf": "x-ms-asf",
    "wmv": "x-ms-wmv", "tlv": "x-msvideo", "flv": "x-flv", "3gp": "3gpp", "3g2": "3gpp2", "mpo": "jpeg", "hif": "heif",
    "tls": "x-msvideo",
    **dict.fromkeys(("mts", "m2ts", "m2t", "ts", "tod"), "mp2t"),
    **dict.fromkeys(("mpg", "mod", "vob"), "mpeg"),
    **dict.fromkeys(("ppm", "pgm", "pnm"), "x-portable-anymap"),
}  # fmt: skip
Cells = Mapping[str, Cell]
Meanings = dict[str, tuple[str, str | None]]  # by label: its observationType, and any scientific name


def write_camtrap_dp(results: Results, folder: Path | None, survey: Options) -> None:
    assert folder
    survey = replace(survey, deployments=survey.deployments or kept_deployments(results.folder))
    survey = replace(survey, capture_method=survey.capture_method or "activityDetection")
    check_folder(folder, results)
    for own in (survey.deployments, survey.species):
        if own and Path(own).resolve() in [(folder / f"{table}.csv").resolve() for table in TABLES]:
            raise InputError(f"the package would overwrite your {own}. Choose another folder.")
    deployments, meanings = _ask(results, survey)
    with ExitStack() as stack:
        package = stack.enter_context(writing(folder / PACKAGE))
        tables = {
            table: stack.enter_context(writing_table(folder / f"{table}.csv", header))
            for table, header in TABLES.items()
        }
        rows = _Rows(results, survey, meanings, tables)
        for one, places in deployments.items():
            rows.add_camera(one, places)
        if not rows.levels:
            raise InputError(f"no frame lies between a deploymentStart and its deploymentEnd in {survey.deployments}")
        json.dump(rows.package(), package, indent=2)
        package.write("\n")


def _ask(results: Results, survey: Options) -> tuple[dict[str, list[Deployment]], Meanings]:
    """Read what the user gave, or name all that is missing in one message."""
    model, camera = results.model, survey.camera
    cameras = summaries.has_zoneless_times(results, camera)
    meanings: Meanings = {label: ("animal", name) for label, name in model.scientific.items()}
    for label in (label for label in model.labels if model.role_of(label) in ROLE_TYPES):
        meanings[label] = ROLE_TYPES[model.role_of(label)], None
    missing: list[str] = []
    deployments = {}
    if survey.deployments:
        deployments = read_deployments(survey.deployments, cameras, missing, others=camera is None)
        deployments = {
            name: [part for one in places for part in one.stretches()[::-1]] for name, places in deployments.items()
        }
    else:
        missing.append(f"a table of camera,latitude,longitude,utc_offset for {', '.join(cameras)} (--deployments)")
    for path in filter(None, (survey.deployments, Path(survey.species) if survey.species else None)):
        meanings |= read_species(path, model)
    if unnamed := sorted(set(summaries.sure_labels(results, camera)) - meanings.keys()):
        missing.append(
            f"the scientific names of {', '.join(unnamed)}: once for all with `t3a labels`, "
            "or in a table of label,scientificName (--species)"
        )
    options = {"title": survey.title, "contact": survey.contact, "sampling design": survey.sampling_design}
    missing += [
        f"a {what} (--{what.replace(' ', '-')})" for what, value in options.items() if not (value or "").strip()
    ]
    if missing:
        raise InputError("\n  - ".join(["Camtrap DP needs what photos cannot tell. Please give:", *missing]))
    return deployments, meanings


class _Rows:
    """Writes the three tables, and gathers what the package says about them."""

    def __init__(self, results: Results, survey: Options, meanings: Meanings, tables: Mapping[str, AddRow]) -> None:
        self._results, self._survey, self._meanings, self._tables = results, survey, meanings, tables
        self._classifier = f"t3a {version('t3a')}, model "
        self._species: dict[str, str] = {}  # a label for each scientific name
        self.levels: set[str] = set()
        self._points: list[tuple[float, float]] = []
        self._doubtful: set[str] = set()  # deployments in which a file's last change stands in for its capture
        self.spans: dict[str, tuple[datetime, datetime]] = {}

    def add_camera(self, camera: str, deployments: Sequence[Deployment]) -> None:
        left_out: Counter[str] = Counter()

        def covering(time: datetime | None, what: str) -> Deployment | None:
            found = next((one for one in deployments if time and one.covers(time)), None)
            left_out[what] += found is None
            return found

        stored = self._results.find_camera(camera)  # one that took no photo has only its deployments
        visits = CameraVisits(self._results, camera, self._survey.gap) if stored else None
        for file, frames in by_file(self._results, camera):
            # When a damaged file was last changed says nothing of when the camera stood there.
            undated = frames[0].status == "error" and file.time_source == "file"
            if deployment := covering(None if undated else file.time, "files"):
                self._add_file(deployment, file, frames, visits)
        for visit in visits or ():
            if deployment := covering(visit.start, "events"):
                for seen in visit.sightings:
                    ids = {"observationID": visit.id, "eventID": visit.id, "observationLevel": "event"}
                    self._observe(deployment, seen, [visit.start, visit.end], ids, seen is not visit.sightings[0])
        if left_out.total():
            logger.warning(
                "%s: left out %d files and %d events whose times are unknown or outside its deployments",
                *(camera, left_out["files"], left_out["events"]),
            )
        for deployment in reversed(deployments):
            self._add_deployment(camera, deployment)

    def package(self) -> dict[str, Any]:
        survey = self._survey
        (west, east), (south, north) = ((min(values), max(values)) for values in zip(*self._points, strict=True))
        corners = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        resource = {"profile": "tabular-data-resource", "format": "csv", "mediatype": "text/csv", "encoding": "utf-8"}
        return {
            "profile": f"{STANDARD}/camtrap-dp-profile.json",
            "title": survey.title,
            "created": datetime.now().astimezone().isoformat(timespec="seconds"),
            "contributors": [{"title": survey.contact, "role": "contact"}],
            "project": {
                "title": survey.title,
                "samplingDesign": survey.sampling_design,
                "captureMethod": [survey.capture_method],
                "individualAnimals": False,
                "observationLevel": sorted(self.levels, reverse=True),
            },
            "spatial": {"type": "Polygon", "bbox": [west, south, east, north], "coordinates": [corners]},
            "temporal": {
                "start": min(start.date() for start, _ in self.spans.values()).isoformat(),
                "end": max(end.date() for _, end in self.spans.values()).isoformat(),
            },
            "taxonomic": [
                {"scientificName": name, "vernacularNames": {"eng": label}}
                for name, label in sorted(self._species.items())
            ],
            "resources": [
                {"name": table, "path": f"{table}.csv", **resource, "schema": f"{STANDARD}/{table}-table-schema.json"}
                for table in TABLES
            ],
        }

    def _add(self, table: str, cells: Cells) -> None:
        self._tables[table](map(cells.get, TABLES[table]))

    def _add_file(
        self, deployment: Deployment, file: FileRecord, frames: Sequence[FrameRecord], visits: CameraVisits | None
    ) -> None:
        assert file.time
        suffix = posixpath.splitext(file.path)[1][1:].lower()
        id = file.id
        media: dict[str, Cell] = {
            "mediaID": id,
            "deploymentID": deployment.id,
            "captureMethod": self._survey.capture_method,
            "timestamp": deployment.placed(file.time).isoformat(),
            "filePath": f"media/{self._survey.name(file)}".replace(
                "..", "%2E%2E"
            ),  # the standard forbids two dots anywhere
            "filePublic": False,
            "fileName": posixpath.basename(file.path),
            "fileMediatype": f"{'video' if file.video else 'image'}/{SUBTYPES.get(suffix, suffix)}",
            "mediaComments": file.error,
        }
        self._add("media", media)
        if file.time_source == "file":
            self._doubtful.add(deployment.id)
        ids: dict[str, Cell] = {"observationID": frames[0].id, "mediaID": id, "observationLevel": "media"}
        ends = frames[0].time, frames[-1].time
        if frames[0].status != "ok":
            self._observe(deployment, None, ends, ids, False)
        for at, (label, frame) in enumerate(file_labels(frames, self._results.model).items()):
            ids |= {"observationID": frame.id, "eventID": visit.id if visits and (visit := visits.of(frame)) else None}
            count, review = max(one.animals[label] for one in frames) or None, frame.review
            confidence = (frame.confidence or 0.0) * (label == frame.label)
            said = bool(review), frame.uncertain, review.by if review else None, frame.details_of(label)
            seen = Sighting(label, count, len(frames), file.time, file.time, confidence, *said, frame)
            self._observe(deployment, seen, ends, ids, at > 0)

    def _observe(
        self, deployment: Deployment, seen: Sighting | None, ends: Sequence[datetime | None], ids: Cells, further: bool
    ) -> None:
        """A `further` species of one file or visit needs an id of its own."""
        start, end = sorted(deployment.placed(time) for time in ends if time)  # a clock may step back
        first, last = self.spans.get(deployment.id, (start, end))
        self.spans[deployment.id] = min(first, start), max(last, end)
        cells = {**ids, "deploymentID": deployment.id, "eventStart": start.isoformat(), "eventEnd": end.isoformat()}
        cells["observationType"] = "unclassified"
        if seen:
            kind, species = ("unknown", None) if seen.uncertain else self._meanings[seen.label]
            cells |= {"observationType": kind, "scientificName": species, "count": seen.count, **seen.details}
            cells["observationID"] = f"{ids['observationID']}" + f"-{stable_id(seen.label)[1:7]}" * further
            self._species |= {species: seen.label} if species else {}
        if seen and seen.reviewed:
            cells |= {"classificationMethod": "human", "classifiedBy": seen.by}
            cells["classificationTimestamp"] = seen.best.review.time if seen.best.review else None
        elif seen:
            cells |= {"classificationMethod": "machine", "classifiedBy": self._classifier + seen.best.model}
            cells["classificationProbability"] = None if seen.uncertain else rounded(seen.confidence or None)
        self.levels.add(str(ids["observationLevel"]))
        self._add("observations", cells)

    def _add_deployment(self, camera: str, deployment: Deployment) -> None:
        """One without frames is kept if it has dates, since it is part of the effort."""
        first, last = self.spans.get(deployment.id, (None, None))
        start, end = deployment.start or first, deployment.end or last
        if not start or not end:
            return
        if not (deployment.start and deployment.end):
            logger.warning(
                "%s: its first or last frame stands in for deploymentStart or deploymentEnd, which understates effort",
                deployment.id,
            )
        self.spans[deployment.id] = start, end
        assert deployment.longitude is not None and deployment.latitude is not None
        self._points.append((deployment.longitude, deployment.latitude))
        cells = {
            **{"locationID": deployment.station, "locationName": deployment.station, "cameraID": camera},
            **{name: value for name, value in deployment.extras.items() if value is not None},
            "deploymentID": deployment.id,
            "latitude": deployment.latitude,
            "longitude": deployment.longitude,
            "deploymentStart": start.isoformat(),
            "deploymentEnd": end.isoformat(),
        }
        if deployment.id in self._doubtful:
            logger.warning("%s: marked timestampIssues, since some files hold no capture time", deployment.id)
            cells["timestampIssues"] = True
        self._add("deployments", cells)

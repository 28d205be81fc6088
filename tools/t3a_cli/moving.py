"""`t3a streams RESULTS export` and `import`."""

import base64
import zipfile
from contextlib import closing, suppress
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import checked_name
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import Import
from t3a.engine.cameras.export_import import Learning
from t3a.outputs.file_writer import drafting
from t3a.store import Results, database
from t3a.store.adjuster_state import snapshots, spare_snapshot
from t3a.store.writer import Writer


def export(folder: Path, camera: str, file: Path) -> None:
    with Results.open(folder) as results:
        content = Learning.of(results, camera).to_bytes()
    if file.is_file() and file.stat().st_size and not _is_export(file):
        raise InputError(f"{file} exists, and is not a camera that was exported. Choose another name.")
    with drafting(file) as draft:
        draft.write_bytes(content)
    if file.is_file():  # a pipe may be standard output
        print(f"Wrote what camera {camera} has learned to {file} ({len(content) / 1e6:.1f} MB).")


def take(folder: Path, camera: str, file: Path) -> None:
    checked_name("camera", camera)
    learning = Learning.from_bytes(content := file.read_bytes(), str(file))
    model = learning.model
    if not database.exists(folder):
        with closing(Writer(folder)) as writer:
            writer.bind(model, learning.head)
        print(f"Made the results folder {folder}, for the model {model.id} at the precision {model.precision}.")
    with Results.latest(folder) as results:
        camera = known.name if (known := results.find_camera(camera)) else camera
        snapshot = spare_snapshot(results, camera, "before-import")
        submit(folder, Import(camera, base64.b64encode(content).decode(), snapshot))
        print(f"Camera {camera} goes on with what {learning.camera.name} had learned.")
        if snapshot in snapshots(results, camera):
            print(f"What it had learned here is kept as the snapshot {snapshot}.")
        if model.id != results.model.id:
            print(f"It was carried from the model {model.id} to {results.model.id}, as in an upgrade.")
        if model.precision != results.model.precision:
            print(f"It learned at the precision {model.precision}, and goes on at {results.model.precision}.")


def _is_export(file: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return "camera.npy" in archive.namelist()
    return False

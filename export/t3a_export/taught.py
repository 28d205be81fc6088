"""Run folders whose labels came from a teacher."""

from dataclasses import replace
from pathlib import Path

import torch

from t3a.base.errors import InputError
from t3a.model import Preprocessing
from t3a_export.checkpoint import read_run, torch_network
from t3a_export.network import Network, Turns
from t3a_training.run_folder import RECORD, read_left_out, read_split, read_tensors
from t3a_training.teachers.namer import Namer
from t3a_training.teachers.record import STUDENT_HEAD, Teaching
from t3a_training.teachers.student import Names


def read_taught(folder: Path) -> Network:
    teaching = Teaching.read(folder)
    assert teaching
    network = read_run(folder) if (folder / RECORD).exists() else _with_teachers(folder, teaching)
    provenance = network.provenance | {"taught_by": teaching.taught_by, "course": teaching.course.model_dump()}
    return replace(network, provenance=provenance, beliefs=teaching.beliefs)


def _with_teachers(folder: Path, teaching: Teaching) -> Network:
    """The networks are as they were published, so the run holds only their names."""
    if not (folder / STUDENT_HEAD).exists():
        raise InputError(f"{folder} has no {STUDENT_HEAD} yet; repeat its `t3a train` command to finish the run")
    course, stored, sources = teaching.course, read_tensors(folder / STUDENT_HEAD)[0], read_split(folder)
    namer, left_out = Namer(course.namer, course.student), read_left_out(folder)
    network = torch_network(
        torch.nn.Sequential(namer, Names(stored["rows"], stored["offsets"], stored["others"])),
        stored["weight"],
        stored["bias"],
        teaching.classes,
        Preprocessing(namer.backbone.size, namer.backbone.mean, namer.backbone.std),
        {"backbone": f"{Path(course.namer).name} and {namer.backbone.name}"},
    )
    turns = Turns(**left_out, head_saw_all=True) if left_out else None
    return replace(network, samples=sources.samples, held_out=sources.held_out, turns=turns, detector=course.finder)

"""teaching.json: who labelled a run's pictures, and what else they saw. Reading it needs no torch."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from t3a.base.atomic import replacing
from t3a.base.errors import InputError

TEACHING = "teaching.json"
STUDENT_HEAD = "student.safetensors"  # in place of the weights of a run, where the image-text model stays in the model
SAMPLE = 1200
FINDER = "google/owlvit-base-patch32"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Course(_Frozen):
    """What was asked for. The three networks are names on Hugging Face's hub or timm's, or folders."""

    species: tuple[str, ...] = ()
    backbone: str | None = None  # None keeps the image-text model and the detector, unless there is no list
    sample: int = SAMPLE  # pictures, at most
    finder: str = FINDER
    namer: str = "google/siglip2-base-patch16-224"
    student: str = "vit_small_patch14_dinov2.lvd142m"


class Missing(_Frozen):
    """A species that the cards seem to show, and that is not on the list."""

    name: str
    pictures: tuple[Path, ...]  # the clearest first


class Teaching(_Frozen):
    version: int = 3  # that of the run folder
    course: Course
    taught_by: str
    classes: tuple[str, ...]
    beliefs: dict[Path, dict[str, float]]  # each picture's likeliest labels, the first of which is its own
    missing: tuple[Missing, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> "Teaching | None":
        if not (folder / TEACHING).is_file():
            return None
        try:
            return cls.model_validate_json((folder / TEACHING).read_bytes())
        except ValidationError as error:
            raise InputError(f"{folder / TEACHING} is damaged, or is from a newer t3a; choose another --out") from error

    def write(self, folder: Path) -> None:
        with replacing(folder / TEACHING) as draft:
            draft.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @property
    def labels(self) -> dict[Path, str]:
        return {path: next(iter(beliefs)) for path, beliefs in self.beliefs.items()}

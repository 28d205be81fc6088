"""What is known of each dataset. The addresses are those of DomainBed's download script."""

from dataclasses import dataclass

from t3a.base.errors import InputError
from t3a.base.names import match, unknown

DRIVE = "https://drive.usercontent.google.com/download?export=download&confirm=t&id="
LILA = "https://storage.googleapis.com/public-datasets-lila/caltechcameratraps/"


@dataclass(frozen=True)
class Dataset:
    name: str
    folder: str  # as DomainBed names it
    domains: tuple[str, ...]
    classes: int
    images: tuple[int, ...]  # in all; the paper's count first, then that of any later edition
    archives: dict[str, str]  # addresses, by file name
    credit: str


PACS = Dataset(
    "PACS",
    "PACS",
    ("art_painting", "cartoon", "photo", "sketch"),
    classes=7,
    images=(9991,),
    archives={"PACS.zip": DRIVE + "1JFr8f805nMUelQWWmfnJR3y4_SYoN5Pd"},
    credit="Li et al., 2017",
)
VLCS = Dataset(
    "VLCS",
    "VLCS",
    ("Caltech101", "LabelMe", "SUN09", "VOC2007"),
    classes=5,
    images=(10729,),
    archives={"VLCS.tar.gz": DRIVE + "1skwblH1_okBwxWxmRsp9_qi15hyPpxg8"},
    credit="Fang et al., 2013",
)
OFFICE_HOME = Dataset(
    "OfficeHome",
    "office_home",
    ("Art", "Clipart", "Product", "Real World"),
    classes=65,
    images=(15588,),
    archives={"office_home.zip": DRIVE + "1uY0pj7oFsjMxRwaD3Sxy0jgel0fsYXLC"},
    credit="Venkateswara et al., 2017",
)
TERRA = Dataset(
    "TerraIncognita",
    "terra_incognita",
    ("location_100", "location_38", "location_43", "location_46"),
    classes=10,
    images=(24788, 24330),
    archives={name: LILA + name for name in ("eccv_18_all_images_sm.tar.gz", "eccv_18_annotations.tar.gz")},
    credit="Beery et al., 2018",
)
DATASETS = {dataset.name: dataset for dataset in (VLCS, PACS, OFFICE_HOME, TERRA)}


def find_dataset(typed: str) -> Dataset:
    name = match(typed, DATASETS)
    if name is None:
        raise InputError(unknown("dataset", typed, DATASETS))
    return DATASETS[name]

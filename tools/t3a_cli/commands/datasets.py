"""`t3a datasets`: the four datasets of the paper."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from t3a.base.errors import InputError
from t3a_cli.progress import show_progress
from t3a_cli.table import table


class Action(str, Enum):
    list = "list"
    download = "download"
    prepare = "prepare"
    verify = "verify"


def command(
    action: Annotated[
        Action, typer.Argument(help="download also prepares, and prepare also verifies.", case_sensitive=False)
    ] = Action.list,
    name: Annotated[str | None, typer.Argument(help="PACS, VLCS, OfficeHome or TerraIncognita.")] = None,
    root: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the datasets lie.")] = Path("datasets"),
    archive: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A zip or tar that you have, in place of a download. Repeat it for two."),
    ] = None,
    url: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="A mirror. For TerraIncognita: images, then annotations."),
    ] = None,
) -> None:
    """List, download, prepare and verify the paper's datasets."""
    from t3a_training.datasets.catalogue import DATASETS, find_dataset
    from t3a_training.datasets.download import download
    from t3a_training.datasets.preparing import prepare, verify

    if action == Action.list:
        rows = [("dataset", "images", "classes", "domains", "by", "folder")]
        for one in DATASETS.values():
            place = str(root / one.folder) if (root / one.folder).is_dir() else "-"
            rows.append((one.name, f"{one.images[0]:,}", str(one.classes), ", ".join(one.domains), one.credit, place))
        print(table(rows, right=(1, 2)))
        return
    if name is None:
        raise typer.BadParameter(f"name one of {', '.join(DATASETS)}", param_hint="NAME")
    dataset = find_dataset(name)
    if url and (archive or action != Action.download or len(url) != len(dataset.archives)):
        raise typer.BadParameter(f"download takes one for each of: {', '.join(dataset.archives)}", param_hint="--url")
    folder, downloads = root / dataset.folder, [root / "downloads" / file for file in dataset.archives]
    with show_progress() as progress:
        if action != Action.verify and (archive or not folder.exists()):
            for address, path in zip(url or dataset.archives.values(), downloads, strict=True):
                if action == Action.download and not archive and not path.exists():
                    download(address, path, progress)
            prepare(dataset, archive or downloads, root, progress)
        verdict = verify(dataset, root, progress)
    if verdict.problems:
        raise InputError(f"{folder} differs from the published {dataset.name}: {'; '.join(verdict.problems)}")
    skipped = f", of which {verdict.unreadable} cannot be read" if verdict.unreadable else ""
    print(f"{folder} has {dataset.name}'s domains, classes and {verdict.images:,} images{skipped}.")

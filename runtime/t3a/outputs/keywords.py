"""Species as keywords, the way digiKam and camtrapR keep them: read as reviews, and written as XMP sidecars."""

import logging
import os
from collections import Counter
from pathlib import Path
from xml.sax.saxutils import escape

from t3a.base.errors import InputError
from t3a.base.names import checked_label, listing
from t3a.base.times import CAPTURE_TIMES
from t3a.domain.reviews import NewReview
from t3a.media.identity import holds
from t3a.media.paths import on_disk, storable
from t3a.media.xmp import species_keywords
from t3a.outputs.corrections_csv import Changes, Said
from t3a.outputs.file_writer import writing
from t3a.outputs.safe_paths import check_folder
from t3a.outputs.sightings import by_file, file_labels
from t3a.store import Results
from t3a.store.export_paths import open_places
from t3a.store.originals import original_of

logger = logging.getLogger(__name__)

OURS = '<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="t3a">'  # a program that saves it again puts its own name there
SIDECAR = f"""{OURS}
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
 xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"{{time}}>
<dc:subject><rdf:Bag>{{plain}}</rdf:Bag></dc:subject>
<lr:hierarchicalSubject><rdf:Bag>{{piped}}</rdf:Bag></lr:hierarchicalSubject>
<digiKam:TagsList><rdf:Seq>{{slashed}}</rdf:Seq></digiKam:TagsList>
</rdf:Description>
</rdf:RDF>
</x:xmpmeta>
"""
SEPARATORS = str.maketrans("|/", "--")  # within a label, which is still found without them


def read_keywords(
    results: Results,
    folder: Path,
    *,
    relative_to: Path | None = None,
    new_species: bool = False,
    overrule: bool = False,
) -> list[NewReview]:
    """`folder` holds the classified files, or copies or sidecars under the same paths.

    A keyword beneath Species must be a label. A plain one counts if it is, since it may name anything.
    """
    folder, model, others = folder.resolve(), results.model, Counter[str]()
    changes = Changes(results, storable(str(folder)), careful=not overrule)
    with open_places(results, relative_to) as places:
        for file, frames in by_file(results, None):
            if not (path := frames[0].original) or not path.is_relative_to(folder):
                path = on_disk(storable(str(folder)), places.find(file) or file.id)
            if frames[0].status != "ok" or not (words := species_keywords(path)):
                continue
            if not holds(path, file) and path.exists():  # another card's
                continue
            tagged = species_keywords(path, plain=False)
            labels = [model.find(word) or (tagged and checked_label(word, model.labels, new_species)) for word in words]
            others.update(word for word, label in zip(words, labels, strict=True) if not label)
            if animals := dict.fromkeys(label for label in labels if label):
                changes.add(Said(frames, file.path, animals, whole_truth=True))
    if others:
        logger.warning("Passed over keywords that are no labels: %s", listing(others, len(others), 10))
    if not changes.seen:
        raise InputError(f"no classified file in {folder} has a species as a keyword. Are these its results?")
    return changes.reviews()


def write_sidecars(
    results: Results, folder: Path | None, *, camera: str | None = None, relative_to: Path | None = None
) -> int:
    """Write them beneath `folder` or, with None, beside the files. A guess goes under Guess, and not under Species."""
    if folder:
        check_folder(folder, results)
    counts: Counter[str] = Counter()
    with open_places(results, relative_to) as places:
        for file, frames in by_file(results, camera):
            labels = file_labels(frames, results.model)
            if not labels or not (
                path := on_disk(str(folder), places.name(file)) if folder else original_of(frames[0])
            ):
                counts["could not be classified, or are no longer where they were"] += 1
                continue
            sidecar = path.with_name(f"{path.name}.xmp")
            ours = sidecar.is_file() and sidecar.read_bytes().startswith(OURS.encode())
            if not ours and (os.path.lexists(sidecar) or path.with_suffix(".xmp").exists() or species_keywords(path)):
                counts["have keywords or a sidecar from another program"] += 1
                continue
            tags = [
                ("Species" if frame.correction else "Guess", escape(label.translate(SEPARATORS)))
                for label, frame in labels.items()
            ]
            forms = {"plain": "{1}", "piped": "{0}|{1}", "slashed": "{0}/{1}"}
            lists = {
                key: "".join(f"<rdf:li>{form.format(*tag)}</rdf:li>" for tag in tags) for key, form in forms.items()
            }
            taken = frames[0].recorded_time if file.time_source in CAPTURE_TIMES else None  # a sidecar hides the file's
            with writing(sidecar) as out:
                out.write(
                    SIDECAR.format(time=f' exif:DateTimeOriginal="{taken.isoformat()}"' if taken else "", **lists)
                )
            counts[""] += 1
    for reason in filter(None, counts):
        logger.warning("Left out %s files that %s", f"{counts[reason]:,}", reason)
    return counts[""]

"""Species as keywords, the way digiKam and camtrapR keep them: read as reviews, and written as XMP sidecars."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from t3a.base.errors import InputError
from t3a.base.names import checked_label, listing
from t3a.base.times import CAPTURE_TIMES
from t3a.domain.records import UNKNOWN, FrameRecord, ModelRecord
from t3a.domain.reviews import NewReview
from t3a.media.identity import holds
from t3a.media.paths import on_disk, storable
from t3a.media.xmp import species_keywords
from t3a.outputs.corrections_csv import Changes, Said
from t3a.outputs.file_writer import writing
from t3a.outputs.options import Options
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
 xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"{{}}>
<dc:subject><rdf:Bag>{{}}</rdf:Bag></dc:subject>
<lr:hierarchicalSubject><rdf:Bag>{{}}</rdf:Bag></lr:hierarchicalSubject>
<digiKam:TagsList><rdf:Seq>{{}}</rdf:Seq></digiKam:TagsList>
</rdf:Description>
</rdf:RDF>
</x:xmpmeta>
"""
SEPARATORS = str.maketrans("|/", "--")  # within a label, which is still found without them


def read_keywords(
    results: Results, folder: Path, root: Path | None, *, new_species: bool, overrule: bool
) -> list[NewReview]:
    """`folder` holds the classified files, or copies or sidecars under their paths from `root`.

    A keyword beneath Species must be a label. A plain one counts if it is, since it may name anything.
    """
    folder, model, others = folder.resolve(), results.model, Counter[str]()
    changes = Changes(results, storable(str(folder)), careful=not overrule)
    with open_places(results, root) as places:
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


def write_sidecars(results: Results, folder: Path | None, options: Options) -> int:
    """Write them beneath `folder` or, with None, beside the files, and count them."""
    if folder:
        check_folder(folder, results)
    written = theirs = gone = 0
    with open_places(results, options.relative_to) as places:
        for file, frames in by_file(results, options.camera):
            path = on_disk(str(folder), places.name(file)) if folder else original_of(frames[0])
            if not path or not file.classified:
                gone += 1
                continue
            sidecar = path.with_name(f"{path.name}.xmp")
            ours = sidecar.is_file() and sidecar.read_bytes().startswith(OURS.encode())
            if not ours and (os.path.lexists(sidecar) or path.with_suffix(".xmp").exists() or species_keywords(path)):
                theirs += 1
                continue
            with writing(sidecar) as out:
                out.write(_sidecar(frames, results.model))
            written += 1
    if theirs or gone:
        logger.warning(
            "Left out %d files that another program has tagged, and %d that failed or are gone", theirs, gone
        )
    return written


def _sidecar(frames: Sequence[FrameRecord], model: ModelRecord) -> str:
    """Only what a reviewer has named goes under Species. It has the time too, since it hides the file's own XMP."""
    tags = [
        ("Species" if frame.correction not in (None, UNKNOWN) else "Guess", escape(label.translate(SEPARATORS)))
        for label, frame in file_labels(frames, model).items()
    ]
    lists = ("".join(f"<rdf:li>{form.format(*tag)}</rdf:li>" for tag in tags) for form in ("{1}", "{0}|{1}", "{0}/{1}"))
    taken = frames[0].recorded_time if frames[0].time_source in CAPTURE_TIMES else None
    return SIDECAR.format(f' exif:DateTimeOriginal="{taken.isoformat()}"' if taken else "", *lists)

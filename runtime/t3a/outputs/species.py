"""How far the model's count of each species can be trusted, from the random sample of `accuracy`.

The count is corrected by the errors that the sample shows, as in prediction-powered inference (Angelopoulos et al.,
2023) and DISCount (Perez et al., 2024). Their normal interval shrinks to nothing when a sample shows no error, as it
mostly does for a rare species. So we take apart the visits that the model gave the species and the others, and draw
what each part hides from its beta-binomial posterior under Jeffreys' prior.
"""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from t3a.outputs.accuracy import SPANS, choose_sample, first_labels, reviews_needed, sample_key
from t3a.outputs.file_writer import writing_table
from t3a.outputs.options import Options
from t3a.outputs.sightings import all_visits
from t3a.store import Results

logger = logging.getLogger(__name__)

DRAWS = 4000


class Estimate(NamedTuple):
    precision: float | None = None
    recall: float | None = None
    visits: float | None = None
    low: int | None = None  # of its 90% interval
    high: int | None = None


class SpeciesFigures(NamedTuple):
    label: str
    visits: int  # that have the label now
    reviewed: int  # of those
    precision: float | None  # the share of the visits that the model gave this label in which it was right
    recall: float | None  # the share of its true visits that the model found
    estimate: float | None  # of its true visits
    low: int | None
    high: int | None
    guessed: int  # visits that the model gave this label, before any review
    sample: int  # reviewed visits, of any label, that the figures rest on


def species_figures(results: Results, camera: str | None = None) -> list[SpeciesFigures]:
    """The most seen comes first."""
    rows = [
        (
            sample_key(one),
            one.reviewed,
            first_labels(results, one),
            {seen.label: seen.reviewed for seen in one.sightings},
        )
        for one in all_visits(results, camera)
    ]
    if not rows:
        return []
    keys, done, guesses, shown = zip(*rows, strict=True)
    reviewed, figures = np.array(done), []
    sample = sample_of(np.array(keys), reviewed)
    for label in {label for labels in (*guesses, *shown) for label in labels}:
        if results.model.role_of(label) not in ("empty", "unknown"):
            guessed, has = (np.array([label in labels for labels in some]) for some in (guesses, shown))
            confirmed = np.array([labels.get(label, False) for labels in shown])
            counts = (int(one.sum()) for one in (has, confirmed, guessed, sample))
            found = estimate(guessed, confirmed, reviewed, sample)
            figures.append(SpeciesFigures(label, next(counts), next(counts), *found, *counts))
    return sorted(figures, key=lambda one: (-one.visits, one.label))


def sample_of(keys: np.ndarray, reviewed: np.ndarray) -> np.ndarray:
    """Return which visits are in a sample that stands for them all."""
    return reviewed & np.isin(np.arange(len(keys)), choose_sample(keys, reviewed, SPANS[:1])[1])


def estimate(guessed: np.ndarray, confirmed: np.ndarray, reviewed: np.ndarray, sample: np.ndarray) -> Estimate:
    """Each array has a bool for each visit. Reviews outside the sample were chosen, so they only set bounds."""
    if not sample.any():
        return Estimate()
    rng, points, draws = np.random.default_rng(0), [], np.zeros(DRAWS)
    for part in (guessed, ~guessed):
        size, drawn, hits = (int(one.sum()) for one in (part, part & sample, part & sample & confirmed))
        bounds = (part & confirmed).sum(), (part & (confirmed | ~reviewed)).sum()
        points.append(float(np.clip(size * (hits / drawn if drawn else 0.5), *bounds)))
        draws += np.clip(hits + rng.binomial(size - drawn, rng.beta(hits + 0.5, drawn - hits + 0.5, DRAWS)), *bounds)
    total, (low, high) = sum(points), np.sort(draws)[[DRAWS // 20, -DRAWS // 20]]
    known = (guessed & sample).any() or reviewed[guessed].all()
    precision = round(points[0] / int(guessed.sum()), 4) if known and guessed.any() else None
    recall = round(points[0] / total, 4) if known and total else None
    return Estimate(precision, recall, round(total, 1), int(min(low, total)), int(np.ceil(max(high, total))))


def write_species(results: Results, path: Path | None, options: Options) -> None:
    figures = species_figures(results, options.camera)
    with writing_table(path, SpeciesFigures._fields, bom=True) as add:
        for row in figures:
            add(row)
    if figures and not figures[0].sample:
        needed = reviews_needed(results, options.camera)
        logger.warning("Estimates need %d more reviews of visits that are drawn at random (--order random)", needed)

"""Labelled source features, and what the adjusters get from them: statistics, M and temperatures."""

import math
from collections.abc import Sequence

import numpy as np

from t3a.adjusters import Head, LeftOut, SourceStats, Tuning, tune
from t3a.base.times import seconds_of
from t3a.data.labelled import Sample, in_capture_order
from t3a_export.bench import Bench
from t3a_export.network import Network
from t3a_export.pictures import capped_sample
from t3a_export.roles import empty_class

Arrays = dict[str, np.ndarray]
DRAWN = 1000  # labels, at least, unless that takes more than 8 of each frame


def source_sample(bench: Bench) -> Arrays | None:
    """The content of source.npz, in capture order. A frozen run has brought its features, and needs no images."""
    network, pictures = bench.network, bench.pictures
    if network.turns:
        return stored_sample(network)
    if not pictures.samples:
        return None
    rest = bench.run("fp32", range(len(bench.reference), len(pictures.samples)), "computing source features")
    order = np.array(pictures.capture_order)
    return _described(network, np.array(pictures.positions)[order]) | {
        "features": np.concatenate([bench.reference, rest])[order],
        "validation": order < pictures.validation,
    }


def stored_sample(network: Network) -> Arrays:
    assert network.turns
    held_out = {sample for sample, out in zip(network.samples, network.held_out, strict=True) if out}
    rows = _in_capture_order(network, capped_sample(network.samples, held_out))
    turns = network.turns
    return _described(network, rows) | {
        "features": turns.features[rows],
        "validation": np.array(network.held_out)[rows] & (not turns.head_saw_all),
        # With these, `t3a learn` can judge on source rows although the head itself has seen them all.
        "turns": turns.of[rows],
        "turn_weights": turns.weights,
        "turn_biases": turns.biases,
    }


def fit_head(network: Network, roles: dict[str, str], source: Arrays | None) -> tuple[Head, Tuning]:
    empty = empty_class(network.classes, roles, network.samples)
    if source is None:
        return Head(network.weight, network.bias, empty=empty), Tuning.unlabelled()
    head = Head(network.weight, network.bias, SourceStats.fit(source["features"], source["labels"]), empty)
    columns = (source[name] for name in ("features", "labels", "validation", "domains"))
    return head, tune(head, *columns, times=source["times"], left_out=left_out(network, empty))


def left_out(network: Network, empty: int | None) -> list[LeftOut]:
    """Each turn's domains in whole, with a head and statistics that have seen none of their images."""
    turns, found = network.turns, []
    if turns is None:
        return []
    for turn, (weight, bias) in enumerate(zip(turns.weights, turns.biases, strict=True)):
        inside = [sample for sample, own in zip(network.samples, turns.of, strict=True) if own != turn]
        if not inside:
            continue
        taught = _in_capture_order(network, capped_sample(inside, ()))
        stats = SourceStats.fit(turns.features[taught], _described(network, taught)["labels"])
        known = {sample.label for sample in inside}
        out = [one for one, own in zip(network.samples, turns.of, strict=True) if own == turn and one.label in known]
        rows = _in_capture_order(network, out)
        rows = rows.repeat(_draws(network))
        described = _described(network, rows) | _drawn(network, rows)
        found.append(LeftOut(Head(weight, bias, stats, empty), turns.features[rows], **described))
    return found


def _draws(network: Network) -> int:
    return min(math.ceil(DRAWN / len(network.samples)), 8) if network.beliefs else 1


def _drawn(network: Network, rows: np.ndarray) -> Arrays:
    """A teacher's label is not the truth, so a student that repeats it must not be calibrated as if it were right.

    Labels are drawn from the teacher's beliefs instead. Each of a frame's draws is at a camera of its own.
    """
    if not network.beliefs:
        return {}
    samples = [network.samples[at] for at in rows]
    beliefs = np.array(
        [[network.beliefs.get(one.path, {one.label: 1}).get(name, 0) for name in network.classes] for one in samples]
    )
    count = _draws(network)
    steps = np.arange(len(rows)) % count
    draws = (steps + np.random.default_rng(0).random(len(rows))) / count * beliefs.sum(1)
    labels = (beliefs.cumsum(1) < draws[:, None]).sum(1).clip(max=len(network.classes) - 1)
    return {"labels": labels, "domains": _described(network, rows)["domains"] * count + steps}


def _in_capture_order(network: Network, chosen: Sequence[Sample]) -> np.ndarray:
    """Their positions among the network's samples."""
    positions, wanted = {sample: at for at, sample in enumerate(network.samples)}, set(chosen)
    return np.array([positions[one] for one in in_capture_order(network.samples) if one in wanted], np.int64)


def _described(network: Network, rows: np.ndarray) -> Arrays:
    samples, classes = [network.samples[at] for at in rows], {name: at for at, name in enumerate(network.classes)}
    return {
        "labels": np.array([classes[sample.label] for sample in samples], np.int64),
        "domains": np.unique([sample.domain for sample in samples], return_inverse=True)[1].astype(np.int64),
        "times": np.array([seconds_of(sample.time) if sample.time else math.nan for sample in samples]),
    }

import random
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from t3a.data.labelled import Sample
from t3a.data.splits import paper_split, split_domain

START = datetime(2024, 1, 1)


def test_the_paper_split_is_domainbeds():
    inside, out = paper_split(2048, 0, 0)
    assert out[:3].tolist() == [548, 677, 1997]
    assert len(out) == 409
    assert sorted([*inside, *out]) == list(range(2048))


@pytest.mark.parametrize("known_by", ["time", "sequence"])
@pytest.mark.parametrize("seed", range(10))
def test_bursts_stay_whole_and_every_class_still_trains(known_by, seed):
    rng = random.Random(seed)
    frames = [(burst, frame) for burst in range(60) for frame in range(rng.randint(1, 8))]
    rng.shuffle(frames)
    samples = [
        Sample(
            Path(f"{burst}-{frame}.jpg"),
            f"rare{burst}" if burst < 10 else "deer",
            "north",
            START + timedelta(hours=burst, seconds=frame) if known_by == "time" else None,
            str(burst) if known_by == "sequence" else None,
        )
        for burst, frame in frames
    ]
    inside, out = split_domain(samples, seed, 1, bursts=True)
    assert sorted([*inside, *out]) == list(range(len(samples)))
    assert not {frames[at][0] for at in inside} & {frames[at][0] for at in out}
    assert abs(len(out) - len(samples) / 5) < 5
    assert {samples[at].label for at in inside} == {sample.label for sample in samples}
    assert split_domain(samples, seed, 1, bursts=False)[1].tolist() == paper_split(len(samples), seed, 1)[1].tolist()


def test_without_times_the_split_is_the_papers():
    samples = [Sample(Path(f"{at}.jpg"), "deer", "north") for at in range(50)]
    assert split_domain(samples, 3, 2, bursts=True)[1].tolist() == paper_split(50, 3, 2)[1].tolist()


def test_a_time_lapse_camera_still_validates():
    samples = [Sample(Path(f"{at}.jpg"), "deer", "north", START + timedelta(seconds=30 * at)) for at in range(3000)]
    assert 550 < len(split_domain(samples, 0, 0, bursts=True)[1]) < 650


def test_few_long_bursts(caplog):
    samples = [Sample(Path(f"{at}.jpg"), "deer", "north", None, "a" if at < 11 else "b") for at in range(20)]
    assert sorted(split_domain(samples, 0, 0, bursts=True)[1]) == list(range(11, 20))
    assert len(split_domain(samples[:11], 0, 0, bursts=True)[1]) == 0
    assert "too few bursts" in caplog.text

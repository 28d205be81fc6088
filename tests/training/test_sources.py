from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pytest

pytest.importorskip("torch")

from t3a.data.labelled import Sample
from t3a.data.splits import paper_split
from t3a_training.config import Options
from t3a_training.run_folder import read_split, write_split
from t3a_training.sources import split_sources


def listed(domain, count):
    return [Sample(Path(f"/{domain}/{at}.jpg"), f"class{at // 5 % 2}", domain) for at in range(count)]


def test_a_domain_is_cut_as_domainbed_cuts_it_whichever_is_the_target():
    samples = listed("a", 2048) + listed("b", 50) + listed("c", 50)
    sources = split_sources(samples, Options(protocol="paper", target="b"))
    held = {(sample.domain, int(sample.path.stem)) for sample in sources.validation}
    assert {("a", 548), ("a", 677), ("a", 1997)} <= held
    assert {at for domain, at in held if domain == "c"} == set(paper_split(50, 0, 2)[1].tolist())
    assert (len(sources.training), len(held)) == (1639 + 40, 409 + 10)


@pytest.mark.parametrize("by", ["time", "sequence"])
def test_validation_holds_out_whole_bursts_except_under_the_papers_protocol(by):
    def mark(at):
        return f"s{at // 5}" if by == "sequence" else datetime(2024, 1, 1) + timedelta(hours=at // 5, seconds=at % 5)

    samples = [replace(sample, **{by: mark(at)}) for at, sample in enumerate(listed("a", 100))]

    def shared_bursts(protocol):
        sources = split_sources(samples, Options(protocol=protocol))
        assert len(sources.validation) == 20
        training, validation = (
            {int(s.path.stem) // 5 for s in part} for part in (sources.training, sources.validation)
        )
        return training & validation

    assert not shared_bursts("standard")
    assert shared_bursts("paper")


def test_a_class_of_one_image_always_trains():
    samples = [*listed("a", 9), Sample(Path("/a/rare.jpg"), "rare", "a")]
    assert all("rare" in split_sources(samples, Options(seed=seed)).classes for seed in range(20))
    assert not all("rare" in split_sources(samples, Options(seed=seed, protocol="paper")).classes for seed in range(20))


def test_the_stored_split_keeps_names_times_and_sequences(tmp_path):
    odd = Sample(Path("/a/żubr\u2028.jpg"), 'żubr, "big"', "a", datetime(2024, 5, 1, 3, 4, 5, 600), "s1", 3)
    sources = split_sources([odd, *listed("a", 20)], Options())
    write_split(tmp_path, sources)
    stored = read_split(tmp_path)
    assert stored == sources
    assert stored.samples[0].position == 3

"""`auto`'s short measurement, with real sessions and a clock that only they move."""

from collections import Counter
from dataclasses import replace
from itertools import cycle

import pytest

import t3a
from t3a.model import Model
from t3a.model.featurizer import Featurizer, racing
from t3a.model.featurizer.session import open_session
from tests.models import make_model


class Processor:
    """Each run takes the next of its precision's `seconds`, and each reading of the clock a microsecond."""

    def __init__(self):
        self.now, self.seconds, self.runs = 0.0, {}, Counter()

    def takes(self, **seconds):
        self.seconds, self.runs = {name: cycle(values) for name, values in seconds.items()}, Counter()

    def clock(self):
        self.now += 1e-6
        return self.now

    def open(self, graph, providers, threads):
        session, precision = open_session(graph, providers, threads=threads), graph.name.split(".")[1]

        def run(*arguments, real=session.run):
            self.now += next(self.seconds[precision])
            self.runs[precision] += 1
            return real(*arguments)

        session.run = run
        return session


@pytest.fixture
def processor(monkeypatch):
    processor = Processor()
    monkeypatch.setattr(racing, "SMALLEST", 1)
    monkeypatch.setattr(racing, "clock", processor.clock)
    monkeypatch.setattr("t3a.model.featurizer.featurizer.open_session", processor.open)
    return processor


def chosen(model, **options):
    with t3a.Runtime(model, device="cpu", **options) as runtime:
        return runtime.precision


@pytest.mark.parametrize(
    ("int8", "fp32", "winner"),
    [
        ([0.010], [0.008], "fp32"),
        ([0.010], [0.0097], "int8"),  # not clearly
        ([0.050, 0.050, 0.010], [0.012], "int8"),  # a busy machine
    ],
)
def test_a_new_folder_takes_the_clear_winner_and_keeps_it(model, processor, tmp_path, int8, fp32, winner):
    processor.takes(int8=int8, fp32=fp32)
    assert chosen(model, state=tmp_path / "results") == winner
    processor.takes(**{"int8": [0.001], "fp32": [0.001]} | {winner: [1]})
    assert chosen(model, state=tmp_path / "results") == winner
    assert processor.runs == {winner: 2}  # the probes


def test_nothing_is_timed_without_a_folder_or_at_a_named_precision_or_for_a_tiny_graph(model, processor, tmp_path):
    processor.takes(int8=[1], fp32=[0.001])
    assert chosen(model) == chosen(model, state=tmp_path / "named", precision="int8") == "int8"
    racing.SMALLEST = 1 + (model / "featurizer.fp32.onnx").stat().st_size
    assert chosen(model, state=tmp_path / "tiny") == "int8"
    assert processor.runs == {"int8": 3 * 2}


def test_a_slow_network_gets_two_turns_and_none_if_its_arithmetic_rules_fp32_out(model, processor):
    model, a_second = Model.open(model), 1_000_000 * racing.SIDE**3
    for multiply_adds, runs in ((a_second, {"int8": 2 + 1 + 2, "fp32": 2 + 2}), (2 * a_second, {"int8": 2 + 1})):
        processor.takes(int8=[1], fp32=[2])
        heavy = replace(model, manifest=replace(model.manifest, multiply_adds=multiply_adds))
        assert Featurizer(heavy, device="cpu", measure=True).precision == "int8"
        assert processor.runs == runs


def test_a_damaged_fp32_does_not_stop_int8(processor, tmp_path, caplog):
    (make_model(tmp_path / "model") / "featurizer.fp32.onnx").write_bytes(b"half")
    processor.takes(int8=[1])
    assert chosen(tmp_path / "model", state=tmp_path / "results") == "int8"
    assert "featurizer.fp32.onnx is damaged" in caplog.text

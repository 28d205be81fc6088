"""A model that `t3a export --precision` wrote without fp32."""

import pytest

from t3a.base.errors import DeviceError
from t3a.engine.learning import learn
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a_cli.checkup.bench import bench
from tests.cards import predictions
from tests.cli.test_learn import reviewed
from tests.models import make_model


def test_int8_alone_runs_learns_upgrades_and_is_measured(cli, tmp_path):
    model = make_model(tmp_path / "model", precisions=["int8"])
    results = reviewed(model, cli, tmp_path, [("hare", "hare"), ("fox", "fox"), ("deer", "deer"), ("hare", None)] * 6)
    new = learn(Model.open(model), [results], tmp_path / "new").model
    assert list(new.manifest.variants) == ["int8"]
    cli("upgrade", results, new.folder)
    cli("run", new.folder, tmp_path / "cards", "--out", results)
    assert len(predictions(results)) == 24
    assert [(trial.precision, trial.agreement) for trial in bench(model, seconds=0.01).trials] == [("int8", 1)]


def test_a_cpu_takes_fp16_where_there_is_nothing_else(tmp_path):
    assert Featurizer(Model.open(make_model(tmp_path / "model", precisions=["fp16"])), device="cpu").precision == "fp16"


def test_a_lone_precision_that_export_rejected_runs_only_by_name(tmp_path):
    model = Model.open(make_model(tmp_path / "model", precisions=["int8"], rejected=["int8"]))
    with pytest.raises(DeviceError, match=r"lost accuracy at export.*--precision"):
        Featurizer(model)
    assert Featurizer(model, precision="int8").precision == "int8"

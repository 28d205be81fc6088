import os

from tests.models import make_model


def states(done):
    return {" ".join(line.split()[:2]) for line in done.stdout.splitlines()}


def test_a_sound_installation_and_model(cli, tmp_path):
    done = cli("doctor", make_model(tmp_path / "model", rejected=["fp16"]))
    assert {"ok CPUExecutionProvider", "ok model", "ok fp32", "note fp16", "ok int8", "ok auto"} <= states(done)
    assert "Azure" not in done.stdout


def test_conflicting_wheels_and_a_damaged_file_that_no_run_would_load(cli, tmp_path):
    for name in ("onnxruntime-directml", "opencv-contrib-python"):  # what pip leaves behind of each wheel
        record = tmp_path / f"{name.replace('-', '_')}-1.0.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    model = make_model(tmp_path / "model")
    (model / "source.npz").write_bytes(b"")
    done = cli("doctor", model, status=1, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert {"problem onnxruntime", "problem OpenCV", "problem model"} <= states(done)
    assert "onnxruntime-directml`, then install only one" in done.stdout


def test_what_uninstalling_one_of_two_wheels_leaves(cli, tmp_path):
    (tmp_path / "onnxruntime.py").touch()
    done = cli("doctor", status=1, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "installed but does not load" in done.stdout

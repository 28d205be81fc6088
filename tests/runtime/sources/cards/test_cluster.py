"""`t3a run --scheduler`, on a real scheduler and real workers."""

import shutil
import socket
import threading
from dataclasses import replace

import pytest

import t3a
from t3a.base import scheduler
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.sources.cards import cluster, worker
from t3a.sources.cards.reading import PART
from t3a.sources.cards.worker import Setup
from tests.cards import blend, frames_of, ingest, write_card, write_clip
from tests.dask_cluster import DaskCluster

pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    write_clip(folder / "gate/A.avi", [blend(seed) for seed in range(4 * PART + 1)], 1, "mjpeg")
    write_card(folder / "gate", 40)
    write_card(folder / "pond", 20, first=40)
    (folder / "pond/broken.jpg").write_text("nothing")
    return folder


def stored(out):
    return [
        (row.id, row.seq, row.time, row.top, row.confidence, row.file.digest, row.file.error) for row in frames_of(out)
    ]


@pytest.fixture(scope="module")
def local(model, cards, tmp_path_factory):
    ingest(model, cards, out := tmp_path_factory.mktemp("local"))
    return stored(out)


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as machines:
        yield machines


@pytest.fixture
def client(machines):
    with scheduler.connect(machines.address) as client:
        yield client


def refuse(model, cards, out, client, message, **options):
    with pytest.raises(t3a.T3AError, match=message):
        ingest(model, cards, out, client=client, **options)
    assert frames_of(out) == []


def test_a_cluster_from_before_its_first_worker_to_its_end(
    cli, model, other, cards, local, machines, client, tmp_path, caplog, monkeypatch
):
    """One test, since starting the processes is most of its cost."""
    caplog.set_level("INFO", "t3a")
    stop, out = threading.Event(), tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(cluster.log, "filters", [lambda record: stop.set() or True])  # Ctrl-C, once it has spoken
        refuse(model, cards, out, client, "stopped before the end", stop=stop)
    assert caplog.text.count("has no worker") == 1

    first = machines.add_worker()

    def replace_the_worker(stage, done, total):
        if done % 1 and first.poll() is None:  # it has the clip open, and stills to do
            first.kill()
            first.wait()
            machines.add_worker()

    summary = ingest(model, cards, out, client=client, progress=replace_the_worker)
    assert first.poll() is not None
    assert (summary.files, stored(out)) == ({"ok": 61, "error": 1}, local)

    copy = shutil.copytree(cards, tmp_path / "copy", copy_function=shutil.copy)
    (copy / "gate/IMG_0007.JPG").rename(copy / "gate/IMG_0007a.JPG")
    assert ingest(model, copy, out, client=client).known == 61  # by the digests that the worker began
    assert "copies of known pictures, and count again (1," in caplog.text

    done = cli("run", model, cards, "--out", tmp_path / "cli", "--scheduler", machines.address)
    assert stored(tmp_path / "cli") == local
    assert "rounds otherwise" not in done.stderr + caplog.text
    assert list(client.run(eval, "'torch' in __import__('sys').modules", {}).values()) == [False]

    # On one machine, a worker sees other things only if it is told of other paths.
    for name, place, message in [
        ("model", other, "worker tcp://.* finds the model"),
        ("model", tmp_path / "nowhere", "Every worker has to see the model"),
        ("root", tmp_path / "nowhere", "fails on .*A.avi, and this machine does not.*No such file"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "Setup", lambda *all, told={name: place}: replace(Setup(*all), **told))
            refuse(model, cards, tmp_path / "refused", client, message)
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "release", lambda: "9.9")
        refuse(model, cards, tmp_path / "refused", client, "it has t3a .*, and this machine has 9.9")
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "signature", lambda *_: "another processor's")
        ingest(model, cards / "pond", tmp_path / "rounded", client=client)
    assert caplog.text.count("rounds otherwise") == 1

    with pytest.raises(t3a.T3AError, match=r"scheduler at .* is gone"):
        end = {"progress": lambda stage, done, total: done % 1 and machines.scheduler.kill()}
        ingest(model, cards, tmp_path / "lost", client=client, **end)
    assert ingest(model, cards, tmp_path / "lost").frames <= len(local) - PART
    assert stored(tmp_path / "lost") == local


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(scheduler, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(t3a.InputError, match=r"no Dask scheduler answers at 127\.0\.0\.1"):
            scheduler.connect(f"127.0.0.1:{unused.getsockname()[1]}")


def test_a_worker_closes_the_featurizers_of_earlier_runs_once_they_are_idle(model, cards, monkeypatch):
    closed, close = [], Featurizer.close
    monkeypatch.setattr(Featurizer, "close", lambda self: (closed.append(self), close(self)))
    monkeypatch.setattr(worker, "_runs", {})
    first, *later = (Setup(str(n), model, Model.open(model).id, "cpu", "fp32", cards, None, 1.0) for n in range(5))
    with worker._in_use(first):
        busy = worker._runs[first].featurizer
        for setup in later[:-1]:
            with worker._in_use(setup):
                assert busy not in closed
    with worker._in_use(later[-1]):
        assert (len(closed), list(worker._runs)) == (3, later[-2:])

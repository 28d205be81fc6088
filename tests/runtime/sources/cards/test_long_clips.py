import math
import shutil
import threading
import tracemalloc

import pytest

import t3a
from t3a.media.digest import file_digest
from t3a.sources.cards.ordered_pool import ordered_parts
from t3a.sources.cards.reading import PART
from tests.cards import blend, frames_of, ingest, write_card, write_clip

PICTURES = [blend(seed) for seed in range(40)]
FRAMES = 3 * PART + 4


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    coding = {"x264-params": "keyint=7:bframes=2:threads=1", "preset": "veryfast"}
    for name, pictures in (("A.mp4", PICTURES * 5), ("B.mp4", PICTURES[::-1] + PICTURES[:26])):
        write_clip(folder / "gate" / name, pictures, 2, "libx264", coding=coding)
    write_card(folder / "gate", 3)
    return folder


@pytest.fixture
def cards(written, tmp_path):
    return shutil.copytree(written, tmp_path / "cards")


def stored(out):
    return [
        (row.id, row.seq, row.number, row.time, row.label, row.confidence, row.file.status, row.file.digest)
        for row in frames_of(out)
    ]


def interrupt(model, cards, out):
    """Press Ctrl-C once a part of the first clip is stored."""
    stop = threading.Event()
    with pytest.raises(t3a.T3AError, match="run the same command again"):
        ingest(model, cards, out, stop=stop, progress=lambda stage, done, total: done % 1 and stop.set())


def test_each_run_goes_on_where_the_last_was_stopped(model, cards, tmp_path):
    shares = []
    ingest(model, cards, tmp_path / "whole", progress=lambda stage, done, total: shares.append(done))
    assert [done for done in shares if 0 < done < 1] == pytest.approx([0.32, 0.64, 0.96], abs=0.01)
    for parts in (1, 2):
        interrupt(model, cards, tmp_path / "out")
        rows = frames_of(tmp_path / "out")
        assert (len(rows), rows[0].file.status) == (parts * PART, "unfinished")
    summary = ingest(model, cards, tmp_path / "out")
    assert (summary.frames, summary.files) == (FRAMES - 2 * PART + 33 + 3, {"ok": 5})
    assert stored(tmp_path / "out") == stored(tmp_path / "whole")
    assert frames_of(tmp_path / "out")[0].file.digest == file_digest(cards / "gate/A.mp4")
    assert ingest(model, cards, tmp_path / "out").known == 5


def test_damage_before_the_stop_is_still_reported(model, cards, tmp_path):
    data = bytearray((path := cards / "gate/A.mp4").read_bytes())
    data[3000:4500] = bytes(1500)
    path.write_bytes(data)
    assert ingest(model, cards, tmp_path / "whole").files == {"ok": 4, "partial": 1}
    interrupt(model, cards, tmp_path / "out")
    ingest(model, cards, tmp_path / "out")
    assert stored(tmp_path / "out") == stored(tmp_path / "whole")
    assert "damaged" in frames_of(tmp_path / "out")[0].file.error


@pytest.mark.parametrize("change", ["copied", "tagged"])
def test_an_unfinished_clip_is_recognised(model, cards, tmp_path, change):
    interrupt(model, cards, tmp_path / "out")
    if change == "copied":
        cards = shutil.copytree(cards, tmp_path / "disk", copy_function=shutil.copy)
    else:
        with (cards / "gate/A.mp4").open("ab") as file:
            file.write(b"\0\0\0\x08free")
    ingest(model, cards, tmp_path / "out")
    rows = [row for row in frames_of(tmp_path / "out") if row.file.path == "gate/A.mp4"]
    assert [(row.time - rows[0].time).total_seconds() for row in rows] == list(range(FRAMES))
    assert {(row.file.id, row.file.status) for row in rows} == {(rows[0].file.id, "ok")}


def test_a_lower_rate_may_leave_nothing_to_add(model, cards, tmp_path):
    interrupt(model, cards, tmp_path / "out")
    ingest(model, cards, tmp_path / "out", fps=0.001)
    assert [row.file.status for row in frames_of(tmp_path / "out")] == ["ok"] * (PART + 1 + 3)


def test_a_long_clip_replaces_its_error_row(model, cards, tmp_path):
    whole = (path := cards / "gate/A.mp4").read_bytes()
    path.write_bytes(whole[:2000])
    assert ingest(model, cards, tmp_path / "out").files["error"] == 1
    path.write_bytes(whole)
    assert ingest(model, cards, tmp_path / "out", fps=math.inf).frames == 200
    assert [row.status for row in frames_of(tmp_path / "out")] == ["ok"] * (200 + 33 + 3)


def test_parts_that_wait_their_turn_take_no_memory(tmp_path):
    second_done = threading.Event()

    def parts(item):
        if not item:
            second_done.wait(60)
        yield from (bytes([item, number]) * 50_000 for number in range(100))
        second_done.set()

    tracemalloc.start()
    try:
        order = [part[:2] for part in ordered_parts(parts, [0, 1], 2, lambda: 2, tmp_path, threading.Event())]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert order == [bytes([item, number]) for item in (0, 1) for number in range(100)]
    assert peak < 2_000_000  # of 20 MB
    assert not list(tmp_path.iterdir())

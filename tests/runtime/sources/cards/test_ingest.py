import os
import shutil
import sys

import pytest

import t3a
from t3a.store import Results, adjuster_state
from tests.cards import NOON, frames_of, ingest, write_card, write_still


@pytest.fixture
def cards(tmp_path):
    write_card(tmp_path / "cards/gate", 30)
    return tmp_path / "cards"


def answers(out):
    return [(row.time, row.label, row.confidence) for row in frames_of(out) if row.status == "ok"]


@pytest.fixture
def undisturbed(model, cards, tmp_path):
    ingest(model, cards, tmp_path / "undisturbed")
    return answers(tmp_path / "undisturbed")


def when_classifying(done, action):
    return lambda stage, count, total: action() if (stage, count) == ("classifying files", done) else None


def test_a_folder_gets_the_answers_of_a_stream(model, cards, undisturbed):
    with t3a.Runtime(model) as runtime:
        gate = runtime.stream("gate")
        seen = [
            gate.classify(path, time=row[0]) for path, row in zip(sorted(cards.glob("*/*")), undisturbed, strict=True)
        ]
    assert [(one.time, one.label, one.confidence) for one in seen] == undisturbed


def test_bad_files_are_rows_and_teach_nothing(model, cards, undisturbed, tmp_path):
    whole = (cards / "gate/IMG_0009.JPG").read_bytes()
    bad = {"IMG_0003a.JPG": b"", "IMG_0009a.JPG": whole[:-200], "b.png": b"hello", "c.avi": b"", "d.mp4": bytes(900)}
    for name, content in bad.items():
        (cards / "gate" / name).write_bytes(content)
    assert ingest(model, cards, tmp_path / "out").files == {"ok": 30, "error": 5}
    assert answers(tmp_path / "out") == undisturbed
    errors = {row.file.path[5:]: row.file.error for row in frames_of(tmp_path / "out") if row.status == "error"}
    assert errors.keys() == bad.keys()
    assert errors["IMG_0003a.JPG"] == errors["c.avi"] == "the file is empty"
    assert "truncated" in errors["IMG_0009a.JPG"]
    again = ingest(model, cards, tmp_path / "out")
    assert (again.known, again.files) == (35, {})


def test_next_months_card_adds_rows_and_carries_on(model, undisturbed, tmp_path):
    card = tmp_path / "card"
    write_card(card / "gate", 15)
    (card / "gate/IMG_0015.JPG").touch()
    ingest(model, card, tmp_path / "out")
    write_card(card / "gate", 16, first=15)
    ingest(model, card, tmp_path / "out")
    assert answers(tmp_path / "out")[:30] == undisturbed
    assert len({row.id for row in frames_of(tmp_path / "out")}) == 32


def test_a_file_that_is_copied_again_replaces_its_error(model, cards, tmp_path):
    path = cards / "gate/IMG_0004.JPG"
    whole = path.read_bytes()
    path.write_bytes(whole[:500])
    ingest(model, cards, tmp_path / "out")
    path.write_bytes(whole)
    ingest(model, cards, tmp_path / "out")
    rows = frames_of(tmp_path / "out")
    assert [row.status for row in rows] == ["ok"] * 30
    assert rows[-1].file.path == "gate/IMG_0004.JPG"


@pytest.mark.parametrize("inside", ["", "gate"])
def test_a_moved_source_is_followed_and_not_processed_again(model, cards, tmp_path, inside):
    ingest(model, cards / inside, tmp_path / "out")
    moved = (cards / inside).rename(tmp_path / "archive")
    assert ingest(model, moved, tmp_path / "out").known == 30
    rows = frames_of(tmp_path / "out")
    assert [(row.camera, row.original.is_file()) for row in rows] == [("gate", True)] * 30


def test_a_pulled_card_stops_the_run_and_resumes(model, cards, undisturbed, tmp_path):
    with pytest.raises(t3a.InputError, match="was the card removed"):
        ingest(model, cards, tmp_path / "out", progress=when_classifying(0, lambda: cards.rename(tmp_path / "away")))
    (tmp_path / "away").rename(cards)
    ingest(model, cards, tmp_path / "out")
    assert answers(tmp_path / "out") == undisturbed
    assert len(frames_of(tmp_path / "out")) == 30


@pytest.mark.parametrize("mishap", [os.remove, write_still], ids=["vanishes", "is swapped"])
def test_a_failed_read_is_tried_again(model, cards, tmp_path, mishap):
    path = cards / "gate/IMG_0020.JPG"
    shutil.copy(path, tmp_path / "copy")
    summary = ingest(model, cards, tmp_path / "out", progress=when_classifying(0, lambda: mishap(path)))
    assert summary.files == {"ok": 29, "unread": 1}
    shutil.copy(tmp_path / "copy", path)
    assert ingest(model, cards, tmp_path / "out").files == {"ok": 1}
    assert [row.status for row in frames_of(tmp_path / "out")] == ["ok"] * 30


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, and file names that are not UTF-8")
def test_a_broken_link_and_a_name_in_another_encoding(model, cards, tmp_path):
    (cards / "gate/IMG_0002a.JPG").symlink_to(tmp_path / "target.jpg")
    write_still(cards / os.fsdecode(b"for\xeat/caf\xe9.jpg"), time=NOON)
    ingest(model, cards, tmp_path / "out")
    rows = frames_of(tmp_path / "out")
    assert (rows[0].camera, rows[0].file.path, rows[0].status) == (r"for\xeat", r"for\xeat/caf\xe9.jpg", "ok")
    assert ingest(model, cards, tmp_path / "out").files == {"unread": 1}
    assert frames_of(tmp_path / "out") == rows
    write_still(tmp_path / "target.jpg")
    ingest(model, cards, tmp_path / "out")
    assert [row.status for row in frames_of(tmp_path / "out")] == ["ok"] * 32


def test_frames_keep_what_is_needed_when_the_card_is_gone(model, cards, tmp_path):
    ingest(model, cards, tmp_path / "out", adjuster="t3a")
    shutil.rmtree(cards)
    with Results.open(tmp_path / "out") as results:
        for label, seqs in adjuster_state.supports(results, "gate").items():
            assert seqs
            for seq in seqs:
                row = results.frame_at("gate", seq)
                assert row.source_label == label
                assert results.thumbnail(row.id).startswith(b"\xff\xd8")
                assert results.model.classes[results.head.logits(results.features(row.id)[None]).argmax()] == label


def test_files_are_followed_when_the_next_card_takes_their_place(model, cards, tmp_path):
    ingest(model, cards, tmp_path / "out")
    archive = cards.rename(tmp_path / "archive")
    write_card(cards / "gate", 30, first=30)
    ingest(model, archive, tmp_path / "out")
    assert {row.root for row in frames_of(tmp_path / "out")} == {str(archive.resolve())}

"""A running watch takes up another model, or another config."""

import json
import shlex
import shutil
import signal
from pathlib import Path

from t3a.model import Model
from tests.cards import current_rows
from tests.cli.test_season import MONTHS, blocks
from tests.cli.watch.rig import HttpCamera, Listener, Watcher, mosquitto
from tests.reviews import review
from tests.runtime.engine.upgrading.moving import taught, write_hues
from tests.runtime.outputs.survey import rows_of

MONTH = ["deer", "hare", "empty", "hare", "fox"] * 6


def test_three_months_of_the_camera_trap_guide(cli, model, tmp_path, monkeypatch, cleanup):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model, "model")
    may, (watching,), june, (july,) = ([shlex.split(one)[1:] for one in b.splitlines()] for b in blocks("sh", MONTHS))
    truth, out = {}, Path("results")

    def take(folder, first, shown=MONTH):
        before = set(Path(folder).glob("*.png"))
        write_hues(Path(folder), shown, first)
        new = sorted(set(Path(folder).glob("*.png")) - before)
        truth.update(zip((path.name for path in new), shown, strict=True))
        return {path.name for path in new}

    def accuracy(names):
        rows = [row for row in current_rows(out) if Path(row["file"]).name in names and row["reviewed"] == "false"]
        return sum(row["label"] == truth[Path(row["file"]).name] for row in rows) / len(rows)

    in_may = take("cards/north", 0)
    cli(*may[0])
    cli(*may[1])
    visits = [(row["visit"], truth[Path(row["best_file"]).name]) for row in rows_of(Path("visits.csv"))]
    for command in may[2:]:
        cli(*(next(id for id, shown in visits if shown == command[3]) if word == "VISIT" else word for word in command))
    lines = [f"{row['id']},{truth[Path(row['file']).name]}" for row in current_rows(out)[:15]]
    Path("review.csv").write_text("\n".join(["id,label", *lines]))
    cli("correct", out, "review.csv", "--new-species")
    first, at_first = current_rows(out), accuracy(in_may)

    take("uploads", 800, ["deer", "hare"])
    assert watching == ["watch", "cameras.toml"]
    watcher = Watcher(tmp_path, "model", blocks("toml", MONTHS)[0].partition("\n\n")[2])
    cleanup.callback(watcher.kill)
    watcher.until(lambda: watcher.metric("t3a_frames_total", "pond") == 2, "the first uploads")
    assert "New classes: hare" in cli(*june[0]).stdout
    take("uploads", 810, ["fox", "deer"])  # whichever model gets them
    said = cli(*june[1]).stdout
    assert "New classes: hare" in said and "cameras keep what they have learned" in said
    take("uploads", 820, ["hare", "empty"])
    watcher.until(lambda: watcher.metric("t3a_frames_total", "pond") == 6, "the later uploads")
    watcher.stop()
    ended = [event["label"] for event in watcher.events if event["type"] == "end"]
    assert ended[1] != "hare" and ended[:1] + ended[2:] == ["deer", "fox", "deer", "hare", "empty"]

    in_july = take("cards/north", 1500)
    cli(*july)
    rows = {row["id"]: row for row in current_rows(out)}
    old, new = (Model.open(name).id for name in ("model", "model-june"))
    assert len(rows) == len(truth) and sum(row["reviewed"] == "true" for row in rows.values()) == 15
    for before in first:
        now = rows[before["id"]]
        kept = now["visit"], now["model"], now["first_model"], now["first_label"]
        assert now == before if before["reviewed"] == "true" else kept == (before["visit"], new, old, before["label"])
    assert at_first <= 0.6 and accuracy(in_may) >= 0.9 and accuracy(in_july) >= 0.9


def test_a_visit_outlasts_an_upgrade_and_a_bad_model_changes_nothing(cli, model, wider, other, tmp_path, cleanup):
    camera = cleanup.enter_context(HttpCamera())
    text = f"[events]\nignore = 'hare'\n[cameras.gate]\nurl = 'http://{camera.place}/'\nfps = 10\n"
    watcher = Watcher(tmp_path, wider, text)
    cleanup.callback(watcher.kill)
    watcher.until(lambda: watcher.events, "the event to start")
    assert "there is no class 'hare'" in cli("upgrade", watcher.out, model, status=1).stderr
    broken = shutil.copytree(other, tmp_path / "broken")
    (broken / "featurizer.int8.onnx").write_bytes(b"")
    watcher.config.write_text(watcher.config.read_text().replace(str(wider), str(broken)))
    watcher.process.send_signal(signal.SIGHUP)
    watcher.until_said("going on as before", "damaged")
    assert "start afresh" in cli("upgrade", watcher.out, other).stdout
    watcher.until_frames("gate")
    watcher.stop()
    rows, (event,) = watcher.rows("gate"), watcher.visits("gate")
    assert [(one["type"], one["id"]) for one in watcher.events] == [("start", event.id), ("end", event.id)]
    assert (watcher.events[1]["frames"], len(camera.paths)) == (len(rows), 1)
    assert list(dict.fromkeys(row.model for row in rows)) == [Model.open(one).id for one in (wider, other)]

    again = Watcher(tmp_path, wider, text)  # as after a power cut, with the config still as it was
    cleanup.callback(again.kill)
    again.until_frames("gate")
    again.process.send_signal(signal.SIGHUP)
    again.until_said("read again")
    again.until_frames("gate")
    again.stop()
    assert again.said("has been upgraded from") and again.rows("gate")[-1].model == Model.open(other).id


def test_sighup_takes_up_the_model_the_cameras_and_the_rules(watch, model, other, program, tmp_path, cleanup):
    broker = mosquitto(program, tmp_path)
    cleanup.callback(broker.kill)
    listener = cleanup.enter_context(Listener(broker))
    cameras = {name: cleanup.enter_context(HttpCamera()) for name in ("stays", "goes", "comes", "moved")}

    def text(**sources):
        tables = (f"[cameras.{name}]\nurl = 'http://{cameras[at].place}/'\nfps = 5\n" for name, at in sources.items())
        return f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\nusername = 'box'\npassword = '${{SECRET}}'\n" + (
            "".join(tables)
        )

    def hang_up(config, *words):
        watcher.config.write_text(config)
        times = watcher.said(*words) + 1
        watcher.process.send_signal(signal.SIGHUP)
        watcher.until_said(*words, times=times)

    def heard(camera):
        return [(one["type"], one["label"]) for one in watcher.events if one["camera"] == camera]

    write_hues(tmp_path / "uploads", ["fox"])
    watcher = watch((before := text(stays="stays", goes="goes")) + "[cameras.pond]\nfolder = 'uploads'\n")
    watcher.until(lambda: heard("stays") and heard("goes") and heard("pond"), "the events to start")
    config = watcher.config.read_text()
    review(watcher.out, [(watcher.rows("pond")[0].id, "deer")])
    hang_up(config + "[events\n", "going on as before", "not valid TOML")
    hang_up(config.replace("fps = 5", "adjuster = 't3a'"), "going on as before", "has been using the adjuster")
    after = "commit_seconds = 1\n[events]\nignore = 'fox'\n" + text(stays="stays", comes="comes") + "crop = 'top=5%'\n"
    hang_up(config := config.replace(before, after).replace(str(model), str(other)), "read again")
    watcher.until(lambda: heard("comes") and len(heard("goes")) == 2, "one event to start, and another to end")
    watcher.until(lambda: listener.last("t3a/goes/status") == b"", "the broker to be told")
    watcher.until(lambda: listener.last("t3a/comes/status") == b"online", "the broker to be told")
    cameras["moved"].label = "empty"
    hang_up(config.replace(cameras["comes"].place, cameras["moved"].place).replace("top=5%", "top=9%"), "read again")
    watcher.until(lambda: len(heard("comes")) == 3, "the deer to have gone")
    assert json.loads(watcher.get("/health")[1])["cameras"] == dict.fromkeys(("stays", "comes", "pond"), "live")
    watcher.stop()
    assert [heard(name)[:2] for name in ("stays", "goes", "comes")] == [[("start", "deer"), ("end", "deer")]] * 3
    assert [len(camera.paths) for camera in cameras.values()] == [1] * 4
    assert watcher.rows("stays")[-1].model == Model.open(other).id
    assert list(taught(watcher.out, "pond").values()) == ["deer"]
    assert watcher.said("only a restart takes up the change to commit_seconds")

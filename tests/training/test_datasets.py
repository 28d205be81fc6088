import io
import json
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

from t3a.base.errors import InputError
from t3a.base.progress import silent
from t3a.data.labelled import read_labelled
from t3a.sources.evaluation.evaluate import choose_frames
from t3a_training.datasets import archives
from t3a_training.datasets.catalogue import PACS, TERRA
from t3a_training.datasets.download import download
from t3a_training.datasets.preparing import prepare, verify

Image.new("RGB", (4, 4)).save(_file := io.BytesIO(), "JPEG")
JPEG = _file.getvalue()
CONTENT = np.random.default_rng(0).bytes(200_000)
FILES = {f"kfold/{domain}/{label}/1.jpg": JPEG for domain in PACS.domains for label in ("dog", "house")}


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
            entry.size = len(content) if entry.isfile() else 0
            archive.addfile(entry, io.BytesIO(content) if entry.isfile() else None)
    return path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.asked.append(self.headers.get("Range"))
        ranged = site.asked[-1] and site.ranges and self.headers.get("If-Range") == site.edition
        start = int(site.asked[-1][6:-1]) if ranged else 0
        self.send_response(site.status or (416 if start == len(site.content) else 206 if ranged else 200))
        self.send_header("Content-Range", f"bytes */{len(site.content)}")
        self.send_header("Content-Length", len(site.content) - start)
        self.send_header("Content-Type", site.kind)
        self.send_header("ETag", site.edition)
        self.end_headers()
        self.wfile.write(site.content[start:][: site.cuts.pop(0) if site.cuts else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        vars(site).update(content=CONTENT, cuts=[], asked=[], ranges=True, edition='"1"', status=None, kind="a/b")
        site.url = f"http://127.0.0.1:{site.server_port}/archive"
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        yield site
        site.shutdown()


def test_a_broken_download_goes_on_by_itself_and_in_a_later_call(site, tmp_path):
    site.cuts, shown = [70_000, 30_000, 0], []
    with pytest.raises(InputError, match="goes on where it stopped"):
        download(site.url, tmp_path / "a.zip", silent)
    assert not (tmp_path / "a.zip").exists()
    download(site.url, tmp_path / "a.zip", lambda stage, *counts: shown.append(counts))
    assert site.asked == [None, "bytes=70000-", "bytes=100000-", "bytes=100000-"]
    assert (shown[-1], [path.read_bytes() for path in tmp_path.iterdir()]) == ((200, 200), [CONTENT])


@pytest.mark.parametrize("change", [{"ranges": False}, {"edition": '"2"', "content": CONTENT[::-1]}, {}])
def test_two_editions_are_never_spliced_and_a_whole_part_is_kept(site, tmp_path, change):
    def stop(stage, done, total):
        if change or done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download(site.url, tmp_path / "a.zip", stop)
    vars(site).update(change)
    download(site.url, tmp_path / "a.zip", silent)
    assert (tmp_path / "a.zip").read_bytes() == site.content


@pytest.mark.parametrize(("change", "message"), [({"status": 404}, "404"), ({"kind": "text/html"}, "a web page")])
def test_a_dead_link_says_what_else_to_do(site, tmp_path, change, message):
    vars(site).update(change, content=b"gone")
    with pytest.raises(InputError, match=f"{message}.*--archive"):
        download(site.url, tmp_path / "a.zip", silent)


def test_the_command_downloads_prepares_and_finds_what_is_missing(site, cli, tmp_path):
    site.content = pack(tmp_path / "a.zip", FILES).read_bytes()
    done = cli("datasets", "download", "pacs", "--url", site.url, "--root", tmp_path / "sets", status=1)
    assert "it has 2 classes; expected 7; it has 8 images; expected 9,991" in done.stderr
    assert str(tmp_path / "sets" / "PACS") in cli("datasets", "--root", tmp_path / "sets").stdout


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_only_the_datasets_images_are_unpacked_and_damage_is_found(name, tmp_path):
    litter = {"kfold/README.txt": b"", "__MACOSX/kfold/photo/dog/._1.jpg": b"", "kfold/other/dog/1.jpg": JPEG}
    litter |= {"kfold/photo/link": str(tmp_path), "kfold/photo/dog/2.jpg": str(tmp_path)} if name != "a.zip" else {}
    small, root = replace(PACS, classes=2, images=(8,)), tmp_path / "sets"
    prepare(small, [pack(tmp_path / name, litter | FILES)], root, silent)
    found = {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file() or path.is_symlink()}
    assert found == {name.replace("kfold", "PACS") for name in FILES}
    assert verify(small, root, silent).problems == []
    (root / "PACS/photo/dog/1.jpg").write_bytes(JPEG[:100])
    assert verify(small, root, silent).problems == ["1 of its images cannot be read"]
    with pytest.raises(InputError, match="there already"):
        prepare(small, [tmp_path / name], root, silent)


@pytest.mark.parametrize("suffix", [".zip", ".tgz"])
@pytest.mark.parametrize("name", ["photo/../1.jpg", "../photo/dog/1.jpg", "/photo/dog/1.jpg", "photo\\C:\\1.jpg"])
def test_a_name_that_points_outside_refuses_the_archive(name, suffix, tmp_path):
    with pytest.raises(InputError, match="points outside"):
        prepare(PACS, [pack(tmp_path / f"a{suffix}", FILES | {name: JPEG})], tmp_path / "sets", silent)
    assert {path.name for path in tmp_path.rglob("*")} == {f"a{suffix}", "sets"}


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_truncated_oversized_and_wrong_archives(name, tmp_path, monkeypatch):
    path = pack(tmp_path / name, FILES | {"kfold/photo/dog/2.jpg": CONTENT})
    (half := tmp_path / f"half{name}").write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(InputError, match="not a whole zip or tar"):
        prepare(PACS, [half], tmp_path, silent)
    with pytest.raises(InputError, match="lack cis_test_annotations"):
        prepare(TERRA, [path], tmp_path, silent)
    monkeypatch.setattr(archives, "LARGEST_TOTAL", 100_000)
    with pytest.raises(InputError, match="too large"):
        prepare(PACS, [path], tmp_path, silent)
    assert len(list(tmp_path.iterdir())) == 2


def test_terra_incognita_replays_in_capture_order(tmp_path):
    rows = [("c", 38, [1], "09:00:00", 1), ("b", 38, [1, 2], "09:00:00", 2), ("a", 38, [2], "11:00:00", 1)]
    rows += [("car", 38, [3], "10:00:00", 1), ("far", 7, [1], "10:00:00", 1)]
    rows += [(str(place), place, [1], "10:00:00", 1) for place in (43, 46, 100)]
    files = {}
    for at, part in enumerate(("train", "cis_val", "cis_test", "trans_val", "trans_test")):
        facts = (
            {"id": name, "file_name": f"{name}.jpg", "location": place, "seq_id": time, "frame_num": frame}
            | {"date_captured": f"2012-05-01 {time}"}
            for name, place, _, time, frame in rows[at::5]
        )
        document = {
            "categories": [{"id": 1, "name": "rabbit"}, {"id": 2, "name": "bobcat"}, {"id": 3, "name": "car"}],
            "images": list(facts),
            "annotations": [{"image_id": row[0], "category_id": one} for row in rows[at::5] for one in row[2]],
        }
        files[f"eccv_18_annotation_files/{part}_annotations.json"] = json.dumps(document).encode()
    images = pack(tmp_path / "images.tar.gz", {f"eccv_18_all_images_sm/{row[0]}.jpg": JPEG for row in rows})
    prepare(TERRA, [images, pack(tmp_path / "annotations.tar.gz", files)], tmp_path, silent)
    frames = choose_frames(read_labelled([tmp_path / "terra_incognita"]), "location_38")
    assert [f"{one.label}/{one.path.stem}" for one in frames] == ["rabbit/c", "bobcat/b", "rabbit/b", "bobcat/a"]
    assert (frames[-1].time.hour, frames[0].sequence) == (11, "09:00:00")

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runtime.web.report.stores import hourly, make_store

pytestmark = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


@pytest.mark.parametrize(
    ("words", "content"),
    [
        ("results {} --out", b"gate,IMG_0000.JPG"),
        ("results {} --format visits --out", b",deer,"),
        ("report {} --out", b"</html>"),
        ("streams {} export gate", b"camera.npy"),
    ],
)
def test_a_pipe_is_written_into(tmp_path, cli, words, content):
    folder = make_store(tmp_path / "results", {"gate": hourly("deer")})
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as threads:
        read = threads.submit(pipe.read_bytes)
        with pipe.open("wb"):  # so that the reader ends, whatever the command does
            assert cli(*(word.format(folder) for word in words.split()), pipe).stdout == ""
    assert content in read.result()
    assert pipe.is_fifo()


def test_a_link_is_followed(tmp_path, cli):
    folder = make_store(tmp_path / "results", {"gate": hourly("deer")})
    (link := tmp_path / "link.csv").symlink_to(tmp_path / "table.csv")
    cli("results", folder, "--out", link)
    assert link.is_symlink()
    assert b"gate" in (tmp_path / "table.csv").read_bytes()

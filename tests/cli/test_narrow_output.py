"""Names that the output's encoding lacks, as in any pipe on Windows."""

import json
import os
import subprocess
import sys

from tests.cards import NOON, write_clip, write_still
from tests.models import picture_of

CAMERA = "Łąka 東"


def narrow(folder, *arguments):
    command = [sys.executable, "-m", "t3a_cli", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, cwd=folder, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_text_is_escaped_and_data_stays_whole(model, tmp_path):
    write_still(tmp_path / "cards" / CAMERA / "ś.jpg", time=NOON)
    narrow(tmp_path, "run", model, "cards", "--out", "wyniki ż")
    assert rb"\u0141\u0105ka \u6771" in narrow(tmp_path, "streams", "wyniki ż")
    narrow(tmp_path, "correct", "wyniki ż", f"{CAMERA}/ś.jpg", "żubr", "--new-species")
    assert json.loads(narrow(tmp_path, "streams", "wyniki ż", "--json"))[0]["camera"] == CAMERA
    row = narrow(tmp_path, "results", "wyniki ż").decode().splitlines()[1]
    assert row.startswith(f"{CAMERA},{CAMERA}/ś.jpg") and ",żubr," in row


def test_watch_writes_json_that_any_encoding_can_read(model, tmp_path):
    write_clip(tmp_path / "ż.mp4", [picture_of("deer")] * 5)
    config = f"model = '{model}'\nout = 'results'\n[cameras.'{CAMERA}']\nfile = 'ż.mp4'\nloop = false\n"
    (tmp_path / "watch.toml").write_text(config, encoding="utf-8")
    assert rb"camera \u0141" in narrow(tmp_path, "watch", "watch.toml", "--check")
    lines = narrow(tmp_path, "watch", "watch.toml").decode("ascii").splitlines()
    assert {json.loads(line)["camera"] for line in lines} == {CAMERA}

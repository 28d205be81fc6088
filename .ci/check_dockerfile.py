"""Follows the Dockerfile without Docker: its copies, its install line, its command and its health check.

Run it with the Python of an empty environment: python .ci/check_dockerfile.py MODEL
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

lines = defaultdict(list)
for line in Path("Dockerfile").read_text(encoding="utf-8").splitlines():
    lines[line.partition(" ")[0]].append(line.partition(" ")[2])
assert lines["USER"][-1] not in ("0", "root")
environment = os.environ | dict(one.split("=") for one in lines["ARG"]) | {"T3A_TOKEN": "token", "PYTHONPATH": ""}
environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"

with tempfile.TemporaryDirectory() as scratch:
    for *sources, target in map(str.split, lines["COPY"]):
        for source in sources:
            (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, Path(scratch, target))
    (install,) = (line for line in lines["RUN"] if "pip install" in line)
    subprocess.run(install, shell=True, check=True, cwd=scratch, env=environment)

    here = {"/results": f"{scratch}/results", "/model": sys.argv[1], "0.0.0.0": "127.0.0.1"}
    command = [here.get(word, word) for word in json.loads(*lines["ENTRYPOINT"]) + json.loads(*lines["CMD"])]
    check = lines["HEALTHCHECK"][0].partition("CMD ")[2]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            assert server.stdout.readline().startswith("Serving")
            assert subprocess.run(check, shell=True, env=environment).returncode == 0
        finally:
            server.terminate()
    assert server.returncode == 0
    assert subprocess.run(check, shell=True, env=environment, capture_output=True).returncode == 1

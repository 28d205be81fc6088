"""A real Dask scheduler and its workers, each a process that listens on 127.0.0.1 alone."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(path):
    deadline = time.monotonic() + 240
    while not (path.exists() and path.read_text()):
        assert time.monotonic() < deadline, f"{path.name} never came"
        time.sleep(0.05)
    return path.read_text()


class DaskCluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._file = folder, folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0")

    @property
    def address(self):
        return json.loads(wait_for(self._file))["address"]

    def add_worker(self, *arguments):
        return self._start("worker", "--no-nanny", "--nthreads", "1", *arguments)

    def _start(self, role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOCAL, "--scheduler-file", self._file]
        process = self.enter_context(subprocess.Popen([*command, *arguments], cwd=self._folder))
        self.callback(process.kill)
        return process

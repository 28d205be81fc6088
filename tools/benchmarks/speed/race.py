"""Times whole processes against one another on a machine whose speed wanders.

All start together, and one runs at a time, on all the cores, while the others are stopped. The turns are short, and in
proportion to the time that each is expected to need, so all meet the same changes of speed and finish together.
"""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from select import select
from typing import IO

TOOLS = Path(__file__).resolve().parents[2]
TURN = 0.25  # seconds, for the quickest


@dataclass(frozen=True)
class Lap:
    wall: float  # seconds: the sum of its turns
    cpu: float
    memory: int  # bytes at the peak. Linux starts that at the size of this process, which must therefore stay small.
    output: str  # its last line


class Runner:
    def __init__(self, command: Sequence[object], output: IO[str]) -> None:
        self._command, self._output = [str(word) for word in command], output
        self._process: subprocess.Popen[bytes] | None = None
        self._wall = 0.0

    def turn(self, seconds: float) -> Lap | None:
        start = time.perf_counter()
        if self._process is None:
            # Every library makes its own choice of threads, and a checkout is compiled only once.
            unset = ("_NUM_THREADS", "PYTHONDONTWRITEBYTECODE")
            environment = {name: value for name, value in os.environ.items() if not name.endswith(unset)}
            self._process = subprocess.Popen(
                self._command,
                cwd=TOOLS,
                env=environment,
                stdout=self._output,
                stderr=self._output,
                start_new_session=True,
            )
            self._end = os.pidfd_open(self._process.pid)
        os.killpg(self._process.pid, signal.SIGCONT)
        select([self._end], [], [], seconds)
        os.killpg(self._process.pid, signal.SIGSTOP)
        # Waiting for the stop could last for ever: a process that is starting a child stops only after that has run.
        ended, status, usage = os.wait4(self._process.pid, os.WNOHANG)
        self._wall += time.perf_counter() - start
        if not ended:
            return None
        self._process.returncode = os.waitstatus_to_exitcode(status)
        self._output.seek(0)
        output = self._output.read().strip()
        if self._process.returncode:
            raise SystemExit(f"{' '.join(self._command)} failed:\n{output}")
        return Lap(self._wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, output.rpartition("\n")[2])

    def close(self) -> None:
        if self._process:
            os.close(self._end)
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)


def race(commands: Mapping[str, Sequence[object]], expected: Mapping[str, float] | None = None) -> dict[str, Lap]:
    lengths, laps = expected or dict.fromkeys(commands, 1.0), dict[str, Lap]()
    with ExitStack() as stack:
        runners = {
            name: Runner(command, stack.enter_context(tempfile.TemporaryFile("w+")))
            for name, command in commands.items()
        }
        for runner in runners.values():
            stack.callback(runner.close)
        while len(laps) < len(runners):
            for name, runner in runners.items():
                if name not in laps and (lap := runner.turn(TURN * lengths[name] / min(lengths.values()))):
                    laps[name] = lap
    return {name: laps[name] for name in commands}

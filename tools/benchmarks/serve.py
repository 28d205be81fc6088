"""What `t3a serve` costs: its rate beside embedded calls, its answers on a large store, and its memory over time.

    python -m benchmarks.serve rate|store|memory MODEL PHOTOS [--size N]

PHOTOS is a folder of stills. Processor time is the server's own, and tells more than wall time on a shared machine.
Needs Linux.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any

import t3a
from t3a.domain.reviews import NewReview
from t3a.media.walk import image_files
from t3a.store import reviews, visit_table
from t3a.store.visits import after
from t3a.store.writer import Writer

CLIENTS = 16
TURNS = 3
CAMERAS = 20
SIZES = {"rate": 160, "store": 500_000, "memory": 100_000}  # frames in a turn; frames stored; requests


class Served:
    def __init__(self, pid: int, port: int) -> None:
        self._pid, self._connections = pid, [HTTPConnection("127.0.0.1", port) for _ in range(CLIENTS)]

    def ask(self, method: str, path: str, body: Any = None, client: int = 0, key: str = "") -> Any:
        connection = self._connections[client]
        connection.request(method, path, body, {"Idempotency-Key": key})
        response = connection.getresponse()
        content = response.read()
        assert response.status == 200, content
        return json.loads(content) if response.headers["Content-Type"] == "application/json" else content

    def hang_up(self) -> None:
        for connection in self._connections:
            connection.close()

    def processor_seconds(self) -> float:
        fields = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        return int(Path(f"/proc/{self._pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def serving(*arguments: str | Path) -> Iterator[Served]:
    command = [sys.executable, "-m", "t3a_cli", "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"T3A_TOKEN": ""}) as process:
        assert process.stdout
        try:
            yield Served(process.pid, int(process.stdout.readline().rpartition(":")[2].strip("/\n")))
        finally:
            process.terminate()


def together(work: Callable[[int, int], object], numbers: range) -> None:
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda client: [work(client, number) for number in numbers[client::CLIENTS]], range(CLIENTS)))


def timed(job: Callable[[], object], processor: Callable[[], float]) -> tuple[float, float]:
    wall, used = time.perf_counter(), processor()
    job()
    return time.perf_counter() - wall, processor() - used


def rate(model: Path, photos: list[bytes], scratch: Path, frames: int) -> None:
    """Both sides store what they classify, each client has its own camera, and they take turns."""
    with t3a.Runtime(model, state=scratch / "a", threads=1) as runtime, serving(scratch / "b", "--model", model) as web:
        streams = [runtime.stream(f"c{client}") for client in range(CLIENTS)]

        def embedded(client: int, number: int) -> None:
            streams[client].classify(photos[number % len(photos)])

        def posted(client: int, number: int) -> None:
            web.ask("POST", f"/v1/cameras/c{client}/frames", photos[number % len(photos)], client)

        sides = {"Embedded": (embedded, time.process_time), "Posted": (posted, web.processor_seconds)}
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
        for count in (CLIENTS, *[frames] * TURNS):  # the first warms up
            for name, (work, processor) in sides.items():
                web.hang_up()
                times[name].append(timed(lambda: together(work, range(count)), processor))  # noqa: B023
    print("| | Frames a second, in each turn | Processor ms a frame |\n|---|---|---|")
    for name, (_, *turns) in times.items():
        rates = ", ".join(f"{frames / wall:.1f}" for wall, _ in turns)
        print(f"| {name} | {rates} | {', '.join(f'{1000 * used / frames:.1f}' for _, used in turns)} |")


def fill(folder: Path, model: Path, photo: bytes, frames: int) -> str:
    """Insert visits of 1 to 56 frames directly, a tenth of them reviewed, and return a label that they have."""
    with t3a.Runtime(model, state=folder) as runtime:
        for camera in range(CAMERAS):
            runtime.stream(f"c{camera:02}").classify(photo, time=datetime(2020, 1, 1))
        labels, rng = runtime.classes[:-1], random.Random(0)  # the last class stays rare

    def rows() -> Iterator[tuple[object, ...]]:
        for camera in range(CAMERAS):
            moment, left, label = datetime(2020, 1, 2), 0, ""
            for seq in range(1, frames // CAMERAS):
                if not left:
                    left, label = rng.choice([1, 3, 3, 3, 6, 9, 56]), rng.choice(labels)
                    moment += timedelta(hours=4)
                left, moment, sure = left - 1, moment + timedelta(seconds=2), rng.uniform(0.5, 1)
                top = json.dumps([[label, round(sure, 4)], *([other, 0.01] for other in labels[:4] if other != label)])
                yield f"f{rng.getrandbits(76):019x}", f"c{camera:02}", seq, moment.isoformat(), label, sure, top

    with closing(Writer(folder)) as writer, writer.transaction():
        store, results = writer.connection, writer.results
        store.execute("PRAGMA cache_size = -300000")
        store.executemany(
            """INSERT INTO frames (id, camera, seq, model, time, time_source, label, confidence, source_label,
            source_confidence, uncertain, top, empty_probability, shift, moment, weight, joined)
            VALUES (?1, (SELECT key FROM cameras WHERE name = ?2), ?3, (SELECT id FROM models), ?4, 'given', ?5, ?6,
            ?5, ?6, 0, ?7, 0.01, 0, moment_of(?4, 'given', 0), 1, 0)""",
            rows(),
        )
        store.execute(  # with features, but without thumbnails
            "INSERT INTO media SELECT key, (SELECT features FROM media), x'' FROM frames WHERE seq > 0"
        )
        store.execute("UPDATE cameras SET next_seq = ?1, seen = ?1", (frames // CAMERAS,))
        for record in results.cameras():
            visit_table.recut(results, record.name)
        confirmed = [NewReview(one.id, {one.label: None}) for name in ("c00", "c01") for one in after(results, name)]
        reviews.add(results, confirmed, new_species=False)
    return runtime.classes[-1]


def store(model: Path, photos: list[bytes], scratch: Path, frames: int) -> None:
    rare = fill(scratch, model, photos[0], frames).replace(" ", "+")
    with serving(scratch, "--no-people") as web:
        first, *visits = web.ask("GET", "/v1/visits?camera=c10")["items"]
        long = max((visit for visit in visits if not visit["hidden"]), key=lambda visit: visit["frames"])["id"]
        paths = [
            "/", "/page/about", "/v1/cameras", "/v1/visits", "/v1/visits?limit=1000", "/v1/visits?reviewed=false",
            "/v1/visits?reviewed=true&camera=c19", f"/v1/visits?label={rare}", "/v1/visits?max_confidence=0.1",
            "/v1/visits?since=2020-09-01&until=2020-09-02", "/v1/frames", "/v1/frames?limit=1000",
            "/v1/frames?reviewed=false", f"/v1/frames?label={rare}", "/v1/frames?since=2020-09-01&until=2020-09-02",
            f"/page/visits/{long}",
        ]  # fmt: skip
        print("| | Processor ms, mean of 5 | Wall ms, median; slowest |\n|---|---|---|")

        def measure(name: str, job: Callable[[], object]) -> None:
            walls, used = zip(*(timed(job, web.processor_seconds) for _ in range(5)), strict=True)
            print(
                f"| {name} | {200 * sum(used):.0f} | {1000 * median(walls):.0f}; {1000 * max(walls):.0f} |", flush=True
            )

        def mark() -> None:
            said = {"label": first["label"], "by": str(time.time())}  # or it would only be a repeat
            web.ask("PUT", f"/v1/visits/{long}/label", json.dumps(said))

        for path in paths:
            measure(f"`{path}`", lambda: web.ask("GET", path))  # noqa: B023
        measure("A mark on a visit of 56 frames", mark)
        for path in ("/page/charts?camera=c10", "/page/charts", "/page/charts?accuracy=true", "/v1/visits?order=worth"):
            wall, used = timed(lambda: web.ask("GET", path), web.processor_seconds)  # noqa: B023
            print(f"| `{path}`, the first time | {1000 * used:,.0f} | {1000 * wall:,.0f} |", flush=True)
        for query in (
            "worth",
            "random",
            "confirm&occasion=7",
            "worth&limit=1000",
            f"worth&label={rare}",
            "worth&max_confidence=0.1",
        ):
            measure(f"`/v1/visits?order={query}`", lambda: web.ask("GET", f"/v1/visits?order={query}"))  # noqa: B023
        print(f"\nThe server holds {web.megabytes():.0f} MB.")


def memory(model: Path, photos: list[bytes], scratch: Path, requests: int) -> None:
    """Of every hundred requests, 97 post a frame with a key, and the others list, read and correct."""
    with serving(scratch, "--model", model) as web:
        start, latest = datetime(2020, 1, 1), [""] * CLIENTS

        def work(client: int, number: int) -> None:
            turn = number // CLIENTS % 100
            if turn == 33:
                web.ask("GET", f"/v1/visits?camera=c{client}&limit=10", client=client)
            elif turn == 66:
                web.ask("GET", f"/v1/frames/{latest[client]}/picture", client=client)
            elif turn == 99:
                label = json.dumps({"label": "other", "kind": "animal"})
                web.ask("PUT", f"/v1/frames/{latest[client]}/label", label, client)
            else:
                path = f"/v1/cameras/c{client}/frames?time={(start + timedelta(minutes=number)).isoformat()}"
                latest[client] = web.ask("POST", path, photos[number % len(photos)], client, str(number))["id"]

        print("| Requests | Memory, MB |\n|---|---|")
        for done in range(0, requests, step := requests // 10):
            together(work, range(done, done + step))
            print(f"| {done + step:,} | {web.megabytes():.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=SIZES)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--size", type=int, help=f"by default {SIZES}")
    options = parser.parse_args()
    photos = [path.read_bytes() for path in image_files(options.photos)[:160]]
    with tempfile.TemporaryDirectory() as scratch:
        part = {"rate": rate, "store": store, "memory": memory}[options.part]
        part(options.model, photos, Path(scratch), options.size or SIZES[options.part])


if __name__ == "__main__":
    main()

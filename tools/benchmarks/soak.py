"""Soaks `t3a watch` in RTSP cameras while faults are injected, and then finds how many such cameras it carries.

    python -m benchmarks.soak MODEL FRAMES --work FOLDER [--cameras 8]

It needs Linux, with mediamtx, ffmpeg and mosquitto. It writes FOLDER/soak.json, and prints a table.
"""

import argparse
import json
import math
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.soak_site import FPS, Metrics, Site, Watched, make_clips
from t3a.base.atomic import replacing
from t3a.base.cores import usable_cores

FAULTS = ("kill server", "pause server", "kill feeder", "pause feeder", "change resolution", "kill broker")
FAULT_SECONDS = 15.0  # above the cameras' time-out, so that a pause is a dropout
FAULT_EVERY = 140.0
RECOVERY_LIMIT = 60.0
SAMPLE_SECONDS = 5.0
TRIAL_START, TRIAL_SECONDS = 15.0, 20.0  # the most that cameras get to connect; how long they are then measured
DAY = 86400


def total(metrics: Metrics, name: str) -> float:
    return sum(metrics[name].values())


def within(metrics: Metrics, histogram: str) -> dict[float, float]:
    """Return how many frames, of all cameras, were within each bound."""
    counts: dict[float, float] = {}
    for labels, count in metrics[f"{histogram}_bucket"].items():
        bound = float(labels.split('le="')[1].split('"')[0])
        counts[bound] = counts.get(bound, 0) + count
    return counts


class Soak:
    def __init__(self, site: Site, watched: Watched) -> None:
        self._site, self._watched = site, watched
        self._began = time.monotonic()
        self.samples: list[dict[str, float]] = []
        self.faults: list[dict[str, Any]] = []

    @property
    def clock(self) -> float:
        return time.monotonic() - self._began

    def run(self, seconds: float) -> None:
        """Inject the faults in turn, evenly spread. A short run has less time between them, or only the first few."""
        every = min(FAULT_EVERY, seconds / (len(FAULTS) + 1))
        for number, fault in enumerate(cycle(FAULTS), 1):
            if max(number * every, self.clock) + FAULT_SECONDS + 5 > seconds:
                break
            self._wait(number * every - self.clock)
            at, took = self.clock, self._inject(fault, number % len(self._site.feeders))
            self.faults.append({"fault": fault, "at": round(at), "recovery": took and round(took, 1)})
            print(self.faults[-1], file=sys.stderr, flush=True)
        self._wait(seconds - self.clock)

    def _inject(self, fault: str, index: int) -> float | None:
        """Return the seconds from the fault's end until it is made good, or None if it is not."""
        site = self._site
        victim = {"server": site.server, "broker": site.broker}.get(fault.split()[1], site.feeders[index])
        if fault == "change resolution":  # the first camera's, which the next such fault changes back
            site.feeders[0].kill()
            self._wait(2, revive=False)
            site.feeders[0] = site.feed(0, site.clips[-1 if str(site.clips[0]) in site.feeders[0].command else 0])
        elif fault.startswith("pause"):
            victim.process.send_signal(signal.SIGSTOP)
            self._wait(FAULT_SECONDS, revive=False)
            victim.process.send_signal(signal.SIGCONT)
        else:
            victim.kill()
            self._wait(FAULT_SECONDS, revive=False)
            victim.start()
        if victim is site.broker:
            return self._time_until(lambda now: total(now, "t3a_mqtt_connected") > total(now, "t3a_events_waiting"))
        before = self._watched.metrics()["t3a_frames_total"]
        return self._time_until(
            lambda now: all(now["t3a_camera_up"][c] and now["t3a_frames_total"][c] > before[c] for c in before)
        )

    def _time_until(self, done: Callable[[Metrics], bool]) -> float | None:
        began = self.clock
        while self.clock - began < RECOVERY_LIMIT:
            self._wait(0.2)
            if done(self._watched.metrics()):
                return self.clock - began
        return None

    def _wait(self, seconds: float, *, revive: bool = True) -> None:
        until = self.clock + seconds
        while (left := until - self.clock) > 0:
            if revive:
                self._site.revive()
            if not self.samples or self.clock - self.samples[-1]["at"] >= SAMPLE_SECONDS:
                now = self._watched.metrics()
                self.samples.append(
                    {
                        "at": round(self.clock, 1),
                        "memory": total(now, "process_resident_memory_bytes"),
                        "store": total(now, "t3a_store_bytes"),
                        "frames": total(now, "t3a_frames_total"),
                        "open_files": total(now, "process_open_fds"),
                        "threads": self._watched.kernel_count("status", "Threads"),
                    }
                )
            time.sleep(min(left, 0.5))


def soak(site: Site, model: Path, minutes: float) -> dict[str, Any]:
    max_size = round(max(minutes, 10) * len(site.feeders) * 3e5)  # so that retention is at work for the latter part
    with closing(Watched("soak", site, model, len(site.feeders), max_size)) as watched:
        first = watched.metrics()
        running = Soak(site, watched)
        running.run(60 * minutes)
        last, seconds = watched.metrics(), running.clock
        written, peak = watched.kernel_count("io", "write_bytes"), watched.kernel_count("status", "VmHWM") * 1024
        site.server.process.send_signal(signal.SIGSTOP)  # so that every camera hangs while it stops
        time.sleep(1)
        stop_seconds = watched.stop()
        site.server.process.send_signal(signal.SIGCONT)
    frames = total(last, "t3a_frames_total")
    return {
        "minutes": minutes,
        "using": next(line.partition(" using ")[2].strip() for line in watched.output if " using " in line),
        "frames": frames,
        "dropped": total(last, "t3a_frames_dropped_total"),
        "lag_within": {str(bound): count / max(frames, 1) for bound, count in within(last, "t3a_lag_seconds").items()},
        "mean_inference": total(last, "t3a_inference_seconds_sum") / max(frames, 1),
        "cores": (total(last, "process_cpu_seconds_total") - total(first, "process_cpu_seconds_total")) / seconds,
        "peak_memory": peak,
        "written_per_camera_day": written / max(frames, 1) * FPS * DAY,
        "max_size": max_size,
        "messages": sum(line.startswith("{") for line in watched.output),
        "messages_received": site.received(),
        "messages_lost": total(last, "t3a_events_lost_total"),
        "stop_seconds": stop_seconds,
        "exit_status": watched.process.returncode,
        "faults": running.faults,
        "samples": running.samples,
    }


def trial(site: Site, model: Path, cameras: int) -> float:
    """Return the share of the frames that were due which were classified within 250 ms."""
    deadline = time.monotonic() + TRIAL_START
    with closing(Watched("trial", site, model, cameras, 10**9)) as watched:
        while time.monotonic() < deadline and min(watched.metrics()["t3a_frames_total"].values()) < 4:
            site.revive()
            time.sleep(1)
        before, began = within(watched.metrics(), "t3a_lag_seconds")[0.25], time.monotonic()
        time.sleep(TRIAL_SECONDS)
        timely = within(watched.metrics(), "t3a_lag_seconds")[0.25] - before
        return min(timely / (cameras * FPS * (time.monotonic() - began)), 1)


def search(site: Site, model: Path, cores: float, seconds: float) -> dict[int, float]:
    """Bisect, starting near the number that the soak's use of the processor suggests."""
    site.feeders[0].kill()
    site.feeders[0] = site.feed(0, site.clips[0])
    deadline, trials = time.monotonic() + seconds, {}
    carried, too_many, cameras = 0, 0, min(max(round(0.7 * len(site.feeders) * usable_cores() / cores), 1), 200)
    while time.monotonic() + TRIAL_START + TRIAL_SECONDS + 3 < deadline and cameras not in (carried, too_many):
        trials[cameras] = trial(site, model, cameras)
        print(f"{cameras} cameras: {trials[cameras]:.1%} in time", file=sys.stderr, flush=True)
        carried, too_many = (cameras, too_many) if trials[cameras] >= 0.95 else (carried, cameras)
        if carried and too_many:
            cameras = (carried + too_many) // 2
        else:
            cameras = math.ceil(1.25 * carried) or int(0.7 * too_many)
    return trials


def table(figures: dict[str, Any]) -> str:
    lags, samples, length = figures["lag_within"], figures["samples"], figures["samples"][-1]["at"]

    def lag(share: float) -> str:
        return f"{1000 * next((float(bound) for bound, found in lags.items() if found >= share), math.inf):g} ms"

    def memory(sixth: int) -> str:
        """The median over the sixth of the run that ends here."""
        found = [s["memory"] for s in samples if (sixth - 1) * length / 6 <= s["at"] <= sixth * length / 6]
        return f"{median(found) / 1e6:.0f}" if found else "-"

    def recovery(*words: str) -> str:
        times = [fault["recovery"] for fault in figures["faults"] if fault["fault"].endswith(words)]
        if None in times:
            return f"not within {RECOVERY_LIMIT:g} s, in {times.count(None)} of {len(times)} faults"
        return f"{max(times):.1f} s, the worst of {len(times)}" if times else "not tried"

    trials = {int(cameras): share for cameras, share in figures["trials"].items()}
    carried = max((cameras for cameras, share in trials.items() if share >= 0.95), default=None)
    beyond = min((cameras for cameras, share in trials.items() if share < 0.95), default=None)
    capacity = [f"{carried} ({trials[carried]:.0%} in time)"] if carried else []
    capacity += [f"not {beyond} ({trials[beyond]:.0%})"] if beyond else ["more were not tried"]
    messages = (f"{figures[key]:,.0f}" for key in ("messages", "messages_received", "messages_lost"))
    largest = max(sample["store"] for sample in samples)
    rows = {
        "Frames classified within 250 ms of being decoded": f"{lags['0.25']:.2%}",
        "Half of them within; 95% within": f"{lag(0.5)}; {lag(0.95)}",
        "Frames classified; dropped": f"{figures['frames']:,.0f}; {figures['dropped']:,.0f}",
        "Featurizer": f"{figures['using'].partition(' (')[0]}, {1000 * figures['mean_inference']:.0f} ms a frame",
        "Processor": f"{figures['cores']:.2f} cores",
        "Peak memory": f"{figures['peak_memory'] / 1e6:.0f} MB",
        f"Median memory in each {figures['minutes'] / 6:.2g} minutes": f"{', '.join(map(memory, range(1, 7)))} MB",
        "All cameras back after their server": recovery("server"),
        "One camera back after its stream": recovery("feeder", "resolution"),
        "Waiting messages delivered after the broker": recovery("broker"),
        "Messages printed; received by the broker; lost": "; ".join(messages),
        "Written, per camera per day": f"{figures['written_per_camera_day'] / 1e9:.1f} GB",
        "Largest store; `max_size`": f"{largest / 1e6:.1f} MB; {figures['max_size'] / 1e6:g} MB",
        "SIGTERM to exit, while every camera hangs": "{stop_seconds:.1f} s, status {exit_status}".format(**figures),
        "Cameras that the machine carries": "; ".join(capacity),
    }
    return "\n".join(["| | Measured |", "|---|---|", *(f"| {name} | {figure} |" for name, figure in rows.items())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("frames", type=Path, help="a folder of one camera's .jpg photos")
    parser.add_argument("--work", type=Path, required=True, help="for the clips, which are kept, the store and logs")
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--search-minutes", type=float, default=4)
    given = parser.parse_args()
    work, model = given.work.resolve(), given.model.resolve()
    work.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the servers are stopped

    def save() -> None:
        with replacing(work / "soak.json") as draft:
            draft.write_text(json.dumps(figures, indent=1))

    with closing(Site(make_clips(given.frames, work, given.cameras), work)) as site:
        figures: dict[str, Any] = soak(site, model, given.minutes) | {"trials": {}}
        save()
        try:
            figures["trials"] = search(site, model, figures["cores"], 60 * given.search_minutes)
            save()
        finally:
            print(table(figures))


if __name__ == "__main__":
    main()

"""Where jobs run: in processes on this machine, or on a Dask cluster. Either way, one job to a GPU."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue

import torch

from t3a.base.cores import usable_cores
from t3a.base.scheduler import NO_WORKER, connect
from t3a_experiments.jobs import Job
from t3a_experiments.work import Failure, work
from t3a_training.compute import Compute

log = logging.getLogger(__name__)

GPU = "GPU"  # the resource that a Dask worker declares
CLUSTER_BACKLOG = 1000


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Job], "Future[Failure | None]"]
    capacity: int  # jobs handed over at a time


@contextmanager
def local_workers(jobs: int | None, device: str) -> Iterator[Pool]:
    """Each worker is a process of its own, so one that dies fails its own job and no other."""
    gpus = torch.cuda.device_count() if Compute.choose(device).device.type == "cuda" else 0
    count = jobs or gpus or 1
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
    threads = max(1, min(usable_cores() // count, torch.get_num_threads()))

    def start(place: int) -> tuple[int, ProcessPoolExecutor]:
        arguments = (visible[place % gpus] if gpus else None, threads)
        return place, ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare, arguments)

    idle: SimpleQueue[tuple[int, ProcessPoolExecutor]] = SimpleQueue()
    for place in range(count):
        idle.put(start(place))

    def run(job: Job) -> Failure | None:
        place, process = idle.get()
        try:
            return process.submit(work, job, device).result()
        except BrokenProcessPool:
            place, process = start(place)
            return "its process died, perhaps for lack of memory", ""
        finally:
            idle.put((place, process))

    with ThreadPoolExecutor(count) as waiters:
        try:
            yield Pool(lambda job: waiters.submit(run, job), count)
        finally:  # all that a job writes is atomic, and training resumes
            for child in multiprocessing.active_children():
                child.kill()


def _prepare(gpu: str | None, threads: int) -> None:
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the sweep's to handle
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


@contextmanager
def cluster(address: str, device: str) -> Iterator[Pool]:
    """The scheduler gives a lost worker's job to another, where training resumes from its checkpoint."""
    with connect(address) as client:
        if not client.nthreads():
            log.info(NO_WORKER, address)
            client.wait_for_workers(1)
        declared = any(GPU in one["resources"] for one in client.scheduler_info()["workers"].values())
        executor = client.get_executor(pure=False, **({"resources": {GPU: 1}} if declared and device != "cpu" else {}))
        yield Pool(lambda job: executor.submit(work, job, device), CLUSTER_BACKLOG)

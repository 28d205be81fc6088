"""Hands each unfinished job to a worker once the job that it needs has finished."""

import heapq
import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from queue import SimpleQueue

from t3a.base.progress import Progress
from t3a_experiments.jobs import Job
from t3a_experiments.workers import Pool

log = logging.getLogger(__name__)


def run_jobs(jobs: Sequence[Job], pool: Pool, progress: Progress) -> dict[Job, str]:
    """Returns the jobs that failed, with the cause. Earlier jobs go first, so whole folds finish early."""
    left = {job: place for place, job in enumerate(jobs) if not job.finished}
    waiting: dict[Job | None, list[int]] = defaultdict(list)
    for job, place in left.items():
        waiting[job.needs if job.needs in left else None].append(place)
    ready, done, failures = waiting.pop(None, []), len(jobs) - len(left), {}
    running: dict[Future, Job] = {}
    ended: SimpleQueue[Future] = SimpleQueue()
    log.info("Jobs to do: %d of %d.", len(left), len(jobs))
    while ready or running:
        progress("jobs", done, len(jobs))
        while ready and len(running) < pool.capacity:
            job = jobs[heapq.heappop(ready)]
            running[future := pool.submit(job)] = job
            future.add_done_callback(ended.put)
        job = running.pop(future := ended.get())
        done += 1
        try:
            failure = future.result()
        except Exception as error:  # the cluster's own: the job killed several workers, or the scheduler is gone
            failure = f"{type(error).__name__}: {error}", ""
        if failure:
            job.write_failure(*failure)
            failures[job] = failure[0]
            log.warning("%s failed: %s", job, failure[0])
        else:
            log.info("%s is done.", job)
            for place in waiting.pop(job, []):
                heapq.heappush(ready, place)
    return failures

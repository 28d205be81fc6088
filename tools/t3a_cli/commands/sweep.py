"""`t3a sweep`: many runs from one config, and the paper's tables and figures from their records."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from t3a.base.errors import T3AError
from t3a_cli.device_options import Device
from t3a_cli.progress import show_progress
from t3a_cli.table import table

FAILURES_SHOWN = 10


def command(
    path: Annotated[
        Path, typer.Argument(metavar="CONFIG", help="A TOML file, or one that ships: table1, table2, table3, figure1.")
    ],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For runs and records. Configs can share one.")] = Path(
        "sweep"
    ),
    data: Annotated[Path, typer.Option(metavar="FOLDER", help="Where `t3a datasets` put the datasets.")] = Path(
        "datasets"
    ),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the jobs, and write nothing.")] = False,
    tables_only: Annotated[bool, typer.Option("--tables-only", help="Run no job; use the records so far.")] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Jobs at a time here. By default one, or one to a GPU.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the same folders.")
    ] = None,
    device: Annotated[Device, typer.Option(help="auto takes CUDA where a job finds it.")] = Device.auto,
) -> None:
    """Train and adapt across datasets, targets, algorithms, backbones, seeds and trials."""
    from t3a_experiments.config import find_config, read_sweep
    from t3a_experiments.plan import plan

    if scheduler and jobs:
        raise typer.BadParameter("on a cluster, the workers decide how many jobs run", param_hint="--jobs")
    path = find_config(path)
    sweep = read_sweep(path)
    planned = plan(
        sweep, data.absolute(), out.absolute(), path.absolute().parent, needs_data=not (dry_run or tables_only)
    )
    if dry_run:
        total, finished = Counter(job.kind for job in planned), Counter(job.kind for job in planned if job.finished)
        counts = [(kind, count, finished[kind]) for kind, count in total.items()] + [
            ("all", len(planned), finished.total())
        ]
        rows = [(kind, f"{count:,}", f"{done:,}", f"{count - done:,}") for kind, count, done in counts]
        print(table([("job", "planned", "finished", "to do"), *rows], right=(1, 2, 3)))
        return

    from t3a_experiments.report import write_report
    from t3a_experiments.runner import run_jobs
    from t3a_experiments.workers import cluster, local_workers

    failures = {}
    if not tables_only and not all(job.finished for job in planned):
        workers = cluster(scheduler, device.value) if scheduler else local_workers(jobs, device.value)
        with workers as pool, show_progress() as progress:
            failures = run_jobs(planned, pool, progress)
    folder = out / "tables" / path.stem
    print(write_report(planned, folder))
    print(f"The tables and figures are in {folder}.")
    if failures:
        lines = [f"  {job}: {cause}" for job, cause in list(failures.items())[:FAILURES_SHOWN]]
        left = sum(not job.finished for job in planned) - len(failures)
        raise T3AError(
            f"jobs that failed: {len(failures):,}; that waited for those: {left:,}. Each failure is recorded in a "
            ".failed.json beside its run, and the same command tries it again.\n" + "\n".join(lines)
        )

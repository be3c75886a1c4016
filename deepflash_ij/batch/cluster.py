"""The same tasks on Dask workers: processes on this machine, or those of a scheduler."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from deepflash_ij.batch.records import failure
from deepflash_ij.batch.run import Job, Task, perform
from deepflash_ij.core.errors import SetupError, first_line
from deepflash_ij.core.options.base import BatchOptions


def _on_worker(job: Job, task: Task) -> None:
    if not task.out.is_dir():
        raise SetupError(f"{task.out}: a worker does not see this folder. Keep images and results on a shared disk.")
    job.warm_up(1)
    perform(job, task)


def _client(distributed: Any, stack: ExitStack, options: BatchOptions) -> Any:
    if options.scheduler:
        try:
            return stack.enter_context(distributed.Client(options.scheduler, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise SetupError(
                f"{options.scheduler}: no Dask scheduler answers ({first_line(error)}). Check the address."
            ) from error
    cluster = distributed.LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
    return stack.enter_context(distributed.Client(stack.enter_context(cluster), set_as_default=False))


def on_cluster(job: Job, tasks: Sequence[Task], options: BatchOptions) -> Iterator[None]:
    """Yield as each task ends. Dask gives a dead worker's tasks to another."""
    try:
        import distributed
    except ImportError as error:
        raise SetupError(
            "--workers and --scheduler need Dask. Install deepflash-ij with the 'cluster' extra."
        ) from error
    with ExitStack() as stack:
        client = _client(distributed, stack, options)
        shared = client.submit(lambda: job, pure=False)  # travels to each worker once, and can be made again
        futures = {client.submit(_on_worker, shared, task, pure=False): task for task in tasks}
        for future in distributed.as_completed(list(futures), loop=client.loop):
            try:
                yield future.result()
            except distributed.KilledWorker:
                task = futures[future]
                message = f"{task.source.name}: every worker that tried it died. Give the workers more memory."
                task.record.write([failure(task.source.name, message)], key=task.key, inputs=[], out=task.out)
                yield None

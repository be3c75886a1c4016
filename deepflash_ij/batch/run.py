"""Run a job over many files: in parallel, resuming, and with one file's failure kept to itself."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from deepflash_ij.batch.records import Outcome, Record, failure, stamp
from deepflash_ij.core.errors import DeepflashError, ModelError, SetupError, first_line
from deepflash_ij.core.options.base import BatchOptions
from deepflash_ij.core.progress import Progress
from deepflash_ij.core.scratch import LARGE_BYTES
from deepflash_ij.io.sources import STATE_FOLDER, Source

_log = logging.getLogger(__name__)


class Job(Protocol):
    """A command's work on one file. It is picklable, and several threads may call it at once."""

    @property
    def settings(self) -> str:
        """Everything but the input files that shapes the results."""

    def other_inputs(self, source: Source) -> Sequence[Path]:
        """The files besides the image that shape its results."""

    def warm_up(self, threads_per_image: int) -> None:
        """Start ImageJ and the network, in each process that will work."""

    def __call__(self, source: Source) -> Iterator[Outcome]: ...


@dataclass(frozen=True)
class Task:
    source: Source
    record: Record
    key: str
    inputs: tuple[Path, ...]
    out: Path


def guarded(image: str, work: Callable[[], Outcome]) -> Outcome:
    """`work`'s outcome, or a failed row. What would fail for every image is raised."""
    try:
        return work()
    except (SetupError, ModelError):
        raise
    except DeepflashError as error:
        return failure(image, str(error))
    except Exception as error:
        _log.debug("%s failed", image, exc_info=True)
        cause = f"{type(error).__name__}: {first_line(error)}"
        return failure(image, f"{image}: it could not be processed ({cause}). Please report this, with the file.")


def perform(job: Job, task: Task) -> None:
    outcomes: list[Outcome] = []
    stamps: list[dict[str, Any]] = []

    def work() -> Outcome:
        stamps.extend(stamp(path) for path in task.inputs if path.is_file())  # first, in case they change meanwhile
        outcomes.extend(job(task.source))
        return outcomes[-1]

    last = guarded(task.source.name, work)
    if not outcomes or last is not outcomes[-1]:
        outcomes.append(last)
    task.record.write(outcomes, key=task.key, inputs=stamps, out=task.out)


def _is_large(source: Source) -> bool:
    return bool(source.path and source.path.is_file() and source.path.stat().st_size > LARGE_BYTES)


def _in_threads(job: Job, tasks: Sequence[Task], cores: int) -> Iterator[None]:
    """Reading, the network and ImageJ all release the interpreter, so threads overlap them."""
    threads = 1 if any(_is_large(task.source) for task in tasks) else min(cores, 4, len(tasks))
    job.warm_up(max(1, cores // threads))
    if threads == 1:
        for task in tasks:
            perform(job, task)
            yield None
        return
    pool = ThreadPoolExecutor(threads)
    try:
        for future in as_completed([pool.submit(perform, job, task) for task in tasks]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def plan(job: Job, sources: Sequence[Source], out: Path, *, command: str) -> tuple[list[Record], list[Task]]:
    """Every source's record, and the tasks for those whose record is missing or out of date."""
    records, tasks = [], []
    settings = job.settings
    for source in sources:
        name = hashlib.sha256(source.stem.encode(errors="replace")).hexdigest()[:24]
        records.append(record := Record(out / STATE_FOLDER / command / f"{name}.json"))
        inputs = (*([source.path] if source.path else []), *source.companions, *job.other_inputs(source))
        key = hashlib.sha256(f"{settings}{source.name}{[p.name for p in inputs]}".encode(errors="replace")).hexdigest()
        if source.path is None or not record.is_current(key=key, inputs=inputs, out=out):
            tasks.append(Task(source, record, key, inputs, out))
    return records, tasks


def run(job: Job, tasks: Sequence[Task], options: BatchOptions, *, cores: int, stage: str, progress: Progress) -> None:
    if not tasks:
        return
    progress(stage, 0, len(tasks))
    if options.scheduler or (options.workers or 1) > 1:
        from deepflash_ij.batch.cluster import on_cluster

        finished = on_cluster(job, tasks, options)
    else:
        finished = _in_threads(job, tasks, options.workers or cores)
    for done, _ in enumerate(finished, 1):
        progress(stage, done, len(tasks))

"""Random things made ahead of need on several cores, so that a GPU does not wait for its input."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Order = TypeVar("Order")
Made = TypeVar("Made")


def made_ahead(
    make: Callable[[Order, np.random.Generator], Made], orders: Iterable[Order], *, seed: int, threads: int
) -> Iterator[Made]:
    """Fill each order with a generator of its own, so that the results do not depend on the number of threads."""
    waiting: deque[Future[Made]] = deque()
    pool = ThreadPoolExecutor(threads)  # its threads end once the stream is dropped
    for number, order in enumerate(orders):
        waiting.append(pool.submit(make, order, np.random.default_rng([seed, number])))
        if len(waiting) > threads:
            yield waiting.popleft().result()
    yield from (future.result() for future in waiting)

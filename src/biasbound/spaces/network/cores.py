"""One job per core, on threads that each compute alone.

Threads rather than processes: they share the data, need no `__main__` guard and work in a
notebook. The heavy calls release the interpreter's lock.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

import torch

from biasbound.support.torch_state import flushed_subnormals

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_cores(
    job: Callable[[Item, Callable[[], None]], Result], items: Sequence[Item], workers: int
) -> Iterator[Result]:
    """Yield `job(item, checkpoint)` as each ends. `checkpoint()` raises once no one is waiting."""
    abandoned = threading.Event()

    def checkpoint() -> None:
        if abandoned.is_set():
            raise CancelledError

    def run(item: Item) -> Result:
        with flushed_subnormals():
            return job(item, checkpoint)

    pool = _single_threaded_pool(max(1, min(workers, len(items))))
    # Jobs start only as results are taken, so a caller that walks away leaves no queue running.
    waiting = (pool.submit(run, item) for item in items)
    try:
        running = set(islice(waiting, workers))
        while running:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            running.update(islice(waiting, len(finished)))
            for future in finished:
                yield future.result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def _single_threaded_pool(workers: int) -> ThreadPoolExecutor:
    """The order of a sum depends on the thread count, so each worker is held to one thread."""
    callers_threads = torch.get_num_threads()
    ready = threading.Barrier(workers)

    def prepare(_: int) -> None:
        torch.get_num_threads()  # a thread's first call resets its count: have that happen now
        torch.set_num_threads(1)
        ready.wait()  # so that each thread of the pool takes one call

    pool = ThreadPoolExecutor(workers, thread_name_prefix="biasbound")
    try:
        list(pool.map(prepare, range(workers)))
    finally:
        ready.abort()
        # The count belongs to the thread, but it also became new threads' default.
        torch.set_num_threads(callers_threads)
    return pool

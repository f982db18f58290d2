"""Making batches ahead of the training loop: in order, and only so far ahead."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice

from datatool.core.errors import DataError, Problem
from datatool.reading.batches import BatchMaker, Made, Request
from datatool.workers.processes import _WORKER_ENVIRONMENT, ProcessPool, _follow_parent


@contextmanager
def made_ahead(maker: BatchMaker, requests: Iterator[Request]) -> Iterator[Iterator[Made]]:
    """The batch of each request. No worker outlives the `with` block."""
    options = maker.options
    if not options.workers:
        yield map(maker, requests)
    elif options.pool == "threads":
        threads = ThreadPoolExecutor(options.workers, "datatool-loader")
        try:
            yield _in_order(maker, requests, lambda request: threads.submit(maker, request))
        finally:
            threads.shutdown(cancel_futures=True)
    else:
        with closing(_Processes(maker)) as processes:
            yield _in_order(maker, requests, processes.submit, processes._died)


def _in_order(
    maker: BatchMaker,
    requests: Iterator[Request],
    submit: Callable[[Request], Future[Made]],
    died: Callable[[Future[Made]], bool] = lambda future: False,
) -> Iterator[Made]:
    ahead = maker.options.workers * maker.options.prefetch
    running = deque((request, submit(request)) for request in islice(requests, ahead))
    while running:
        if died(running[0][1]):
            lost = (request for request, future in running if died(future))
            paths = maker.dataset._catalog.paths
            raise DataError(
                "a worker died while these samples were being made",
                [Problem(path) for request in lost for path in paths[request.indices]],
                "The cause is a crash in the transform or in a codec, or too little memory.",
            )
        made = running.popleft()[1].result()
        running.extend((request, submit(request)) for request in islice(requests, 1))
        yield made


class _Processes(ProcessPool):
    """Each worker gets the dataset once, when it starts. After that only indices go out."""

    def __init__(self, maker: BatchMaker) -> None:
        from joblib.externals import loky

        super().__init__(maker.options.workers)
        self._latest: Future[Made] | None = None
        self._executor = loky.ProcessPoolExecutor(
            self.width, initializer=_start, initargs=(os.getpid(), maker), env=_WORKER_ENVIRONMENT
        )

    def submit(self, request: Request) -> Future[Made]:
        self._latest = self._submit(_make, request)
        return self._latest

    def close(self) -> None:
        # loky's own thread fails if its workers are killed while a task has yet to be handed to them.
        while self._latest and not (self._latest.running() or self._latest.done()):
            time.sleep(0.001)
        super().close()


_maker: BatchMaker  # in a worker process


def _start(parent: int, maker: BatchMaker) -> None:
    global _maker
    _follow_parent(parent)
    _maker = maker


def _make(request: Request) -> Made:
    return _maker(request)

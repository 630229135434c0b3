"""Recording the runs of a sweep as they finish."""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from jaxfourier.core.status import RUNNING, Status
from jaxfourier.sweeps.hosts import OneHost
from jaxfourier.sweeps.results import Finished
from jaxfourier.sweeps.store import Store


class Recorder:
    """Puts finished runs into `rows` and into the store, and passes them between the hosts.

    It writes in a thread of its own. Ctrl-C reaches only the main thread, so it never cuts a write short.
    """

    def __init__(
        self, rows: np.ndarray, left: int, store: Store | None, hosts: OneHost, count: Callable[[int], None]
    ) -> None:
        self.rows = rows
        self.left = left
        self.results: dict[int, Any] = {}  # those that are kept, where there is no store
        self._store = store
        self._hosts = hosts
        self._count = count
        self._inbox = queue.SimpleQueue[Finished]()
        self._writer = ThreadPoolExecutor(1)

    def add(self, finished: Finished) -> None:
        """Take runs from any thread. Results are slower to save than to make, so the caller waits for those."""
        self._inbox.put(finished)
        if finished.results:
            self.flush()

    def flush(self) -> None:
        """Return once all that has finished so far is recorded."""
        self._writer.submit(self._write).result()

    def close(self) -> None:
        with self._writer:
            self.flush()

    def _write(self) -> None:
        if news := [self._inbox.get() for _ in range(self._inbox.qsize())]:
            self._hosts.tell(news)
            self._record(news)
        for news in self._hosts.hear():
            self._record(news)

    def _record(self, news: Sequence[Finished]) -> None:
        if self._store:
            self._store.add(news)
        for runs, rows, results in news:
            is_new = self.rows["status"][runs] == RUNNING  # the others were repeated only to keep their results
            self.rows[runs[is_new]] = rows[is_new]
            if not self._store:
                sound = rows["status"] != Status.BAD_ORACLE
                self.results |= {int(runs[i]): result for i, result in enumerate(results) if sound[i]}
            self.left -= len(runs)
            self._count(len(runs))

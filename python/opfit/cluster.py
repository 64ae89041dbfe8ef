"""Runs a function over items, here or on a Dask cluster, with the same results either way."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

from .errors import BadInput

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 10


class ClusterError(BadInput):
    """The cluster cannot be reached, or cannot finish the work."""


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], address: str | None = None
) -> Generator[Result, None, None]:
    """Yields `function(item)` in the order of the items; in this process if there is no scheduler's address.

    The work of a worker that dies is done again by another, so `function` must be safe to repeat. It and the items
    must be picklable, and paths in them absolute and the same on every worker. Its exceptions are raised here.
    """
    if address is None:
        yield from map(function, items)
        return
    try:
        import distributed
    except ImportError as error:
        raise ClusterError(f"--cluster needs Dask ({error}); `pip install 'dask[distributed]'` adds it") from error
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
        except TimeoutError as error:
            raise ClusterError(f"the cluster at {address} has no workers") from error
        futures = [
            client.submit(_Task(function, item), pure=False, priority=-index) for index, item in enumerate(items)
        ]
        try:
            for future in futures:
                yield future.result()
                future.release()
        except dask.KilledWorker as error:
            raise ClusterError(f"one piece of work ended every worker that tried it: {error}") from error
        except (dask.client.FutureCancelledError, dask.comm.CommClosedError) as error:
            raise ClusterError(f"lost the cluster at {address}: {error}") from error


class _Task:
    """Hides the item from Dask, which would search lists and tuples for tasks of its own."""

    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        self.function, self.item = function, item
        self.__name__ = "opfit"

    def __call__(self) -> Any:
        return self.function(self.item)

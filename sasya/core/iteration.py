"""Iterator utilities that `itertools` lacks."""

from collections import deque
from collections.abc import Iterable, Iterator


def interleave_round_robin[T](iterables: Iterable[Iterable[T]]) -> Iterator[T]:
    """Yield one item of each iterable in rotation, until all are exhausted.

    No item is read ahead, so an iterable may have side effects.
    """
    queue = deque(map(iter, iterables))
    while queue:
        iterator = queue.popleft()
        try:
            item = next(iterator)
        except StopIteration:
            continue
        queue.append(iterator)
        yield item

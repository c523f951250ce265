"""A lock for things that learners copy and pickle, which `threading.RLock` refuses."""

from _thread import RLock
from typing import Any


class CopyableLock(RLock):  # type: ignore[misc]
    """One thread at a time, which may enter again. A copy is a new lock, and open."""

    def __reduce__(self) -> tuple[Any, ...]:
        return CopyableLock, ()

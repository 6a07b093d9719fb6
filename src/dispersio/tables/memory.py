"""The limit on memory, checked before anything large is allocated."""

import contextlib
import os
import sys
from pathlib import Path

from dispersio.errors import DispersioError

_ALWAYS_ALLOWED = 2**26
_ASSUMED = 2**34  # where the system does not say


def memory_limit() -> int:
    """Bytes that one array may take: a third of what this process can have, since a fit works on copies."""
    if sys.platform == "win32":
        return _ASSUMED // 3
    import resource

    caps = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    with contextlib.suppress(OSError, ValueError):  # not in a container, or one without a cap
        caps.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(cap for cap in caps if cap > 0) // 3


def require_memory(size: int, what: str, remedy: str) -> None:
    if size > _ALWAYS_ALLOWED and size > (limit := memory_limit()):
        raise DispersioError(
            f"{what} would need {size / 1e9:,.1f} GB of memory; the limit on this machine is {limit / 1e9:,.1f} GB. "
            + remedy
        )

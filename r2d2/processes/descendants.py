"""Ends the processes that this one started, and all that those started."""

import contextlib
import ctypes
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """On Linux, a descendant whose parent dies becomes this process's child, and so is found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants() -> None:
    import psutil

    def living() -> list[psutil.Process]:
        found = []
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [child] * (child.status() != psutil.STATUS_ZOMBIE)
        return found

    # Again and again, as one may have started another. One that is stuck in the kernel is left.
    deadline = time.monotonic() + 5
    while (children := living()) and time.monotonic() < deadline:
        for child in children:
            with contextlib.suppress(psutil.Error):
                child.kill()
        time.sleep(0.01)

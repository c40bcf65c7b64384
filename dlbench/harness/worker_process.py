"""Inside a worker process: receive a case, measure it, and send back the result."""

from __future__ import annotations

import ctypes
import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from numba.core import event

from dlbench.core.errors import NotApplicable, Unavailable, describe
from dlbench.kernels import compiling
from dlbench.plugin import source_imports
from dlbench.tasks.measuring import measure
from dlbench.tasks.timed_bench import TimedBench

from .case import Result
from .parcel import Unpacker

PR_SET_PDEATHSIG = 1
COMPILING = "numba:compiler_lock"


class _Compilation(event.Listener):
    """Tells the harness when code is compiled or loaded, which stops the deadline's clock."""

    def __init__(self, send: Callable[[Any], None]) -> None:
        self.send, self.depth, self.lock = send, 0, threading.Lock()

    def on_start(self, _: Any) -> None:
        with self.lock:
            self.depth += 1
            TimedBench.compilations += 1
            if self.depth == 1:
                self.send("compiling")

    def on_end(self, _: Any) -> None:
        with self.lock:
            self.depth -= 1
            if self.depth == 0:
                self.send("running")


class _NewKernel(event.Listener):
    """Tells the harness that a kernel was not in the cache, so that it can tell the user."""

    def __init__(self, send: Callable[[Any], None]) -> None:
        self.send = send

    def on_start(self, _: Any) -> None:
        self.send(compiling.EVENT)

    def on_end(self, _: Any) -> None:
        pass


@cache
def _watch_cupy() -> None:
    """Report CuPy's compilations as Numba's are. All its kernels pass through one function."""
    compiler: Any = import_module("cupy.cuda.compiler")
    load = compiler._compile_module_with_cache

    def watched(*arguments: Any, **options: Any) -> Any:
        with event.trigger_event(COMPILING):
            return load(*arguments, **options)

    compiler._compile_module_with_cache = watched


def _run(job: bytes, unpacker: Unpacker, send: Callable[[Any], None]) -> Result:
    """Measure one case, and turn any exception into a skipped or failed result."""
    try:
        arguments = unpacker.unpack(job)
        if any(isinstance(x, TimedBench) and x.device == "gpu" for x in arguments):
            _watch_cupy()
        send("running")
        return Result("ok", measured=measure(*arguments))
    except NotApplicable as error:
        return Result("skipped", f"not applicable: {error}")
    except Unavailable as error:
        return Result("skipped", str(error))
    except Exception as error:
        traceback.print_exc()
        if isinstance(error, ValueError) and "read-only" in str(error):
            return Result("error", f"it tried to change its input: {describe(error)}")
        return Result("error", describe(error))


def _receive(stream: IO[bytes], jobs: queue.SimpleQueue[bytes]) -> None:
    """Queue the jobs that arrive on `stream`.

    When the pipe closes the harness is gone, so this ends the process, even if a case hangs.
    """
    with suppress(Exception):
        while True:
            jobs.put(pickle.load(stream))
    with suppress(AttributeError):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def serve(scratch: str) -> None:
    """Run the cases of one group. Plugin files that this machine lacks are put in `scratch`."""
    if sys.platform == "linux":  # this also works when compiled code never releases the GIL
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # The pipes move aside, so that whatever a plugin prints or reads cannot corrupt them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()

    def send(message: Any) -> None:
        outgoing.write(pickle.dumps(message))
        outgoing.flush()

    event.register(COMPILING, _Compilation(send))
    event.register(compiling.EVENT, _NewKernel(send))
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(incoming, jobs), daemon=True).start()
    job = jobs.get()
    unpacker = Unpacker(job, Path(scratch))
    with source_imports.from_source(unpacker.sources.check):
        while True:
            with unpacker.reads.watching() if unpacker.folders else nullcontext():
                result = _run(job, unpacker, send)
            # A plugin may have cached a file that it read for an earlier case, so every file that
            # this process has read counts as an input.
            send(replace(result, inputs=unpacker.reads.inputs()))
            job = jobs.get()

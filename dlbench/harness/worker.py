"""The harness's handle on a worker process, which enforces deadlines and restarts it on failure.

Pools built on `multiprocessing` would import the user's script again, which breaks a script with
no `__main__` guard, and would leave their workers running when the parent is killed.
"""

from __future__ import annotations

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

from dlbench.core.errors import describe
from dlbench.kernels import blas, compiling
from dlbench.plugin.plugin_file import program_path
from dlbench.store.columns import FAILURES

from .case import Result
from .parcel import Parcel

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
GRACE_SECONDS = 300
"""The limit on starting up, and on one stretch of compiling. Neither counts against a deadline."""
LOG_BYTES = 4000
NANNY_HASH_SEED = 6640


def _variables(threads: int) -> dict[str, str]:
    """Return a worker's environment variables, which are the same with and without Dask.

    Dask's supervisor process, the nanny, sets variables that are removed here. One of them makes
    the C library give freed memory back at once, which slows NumPy as much as tenfold.
    """
    nannys: dict[str, Any] = {}
    if "distributed" in sys.modules:
        configured = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
        nannys = {"PYTHONHASHSEED": NANNY_HASH_SEED} | configured
    kept = {k: v for k, v in os.environ.items() if k not in nannys or v != str(nannys[k])}
    return kept | blas.best_environment() | dict.fromkeys(THREAD_VARIABLES, str(threads))


class Worker:
    """Runs one case at a time in a child process, which it starts when needed."""

    def __init__(self, threads: int) -> None:
        self._threads, self._group = threads, ""
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._process: subprocess.Popen[bytes] | None = None
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(self, parcel: Parcel, timeout: float) -> Result:
        if self._process is None or self._process.poll() is not None or parcel.group != self._group:
            self._start()
        self._group = parcel.group
        self._log.truncate(0)
        result = self._exchange(parcel.content, timeout)
        if result.status in FAILURES:
            self.stop()
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_BYTES))
        log = self._log.read().decode(errors="replace")
        return replace(result, log=log)

    def _start(self) -> None:
        self.stop()
        boot = (
            "import sys; sys.path[:] = sys.argv[2:]; "
            "import dlbench.harness.worker_process as w; w.serve(sys.argv[1])"
        )
        scratch = tempfile.mkdtemp(dir=self._scratch.name)
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", boot, scratch, *program_path()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_variables(self._threads),
            start_new_session=True,  # so that Ctrl-C reaches the harness alone
        )
        self._messages = queue.SimpleQueue()
        arguments = self._process.stdout, self._messages
        threading.Thread(target=_listen, args=arguments, daemon=True).start()

    def _exchange(self, job: bytes, timeout: float) -> Result:
        """Send a job and wait for its result. Starting and compiling do not use up `timeout`."""
        process = self._process
        assert process is not None and process.stdin is not None
        with suppress(OSError, ValueError):  # a dead worker is reported below
            pickle.dump(job, process.stdin)
            process.stdin.flush()
        left, running = timeout, False
        while True:
            start = time.monotonic()
            try:
                message = self._messages.get(timeout=max(left, 0) if running else GRACE_SECONDS)
            except queue.Empty:
                late = (
                    f"its deadline of {timeout:g} s"
                    if running
                    else f"{GRACE_SECONDS} s to start or compile"
                )
                return Result("timeout", f"it took longer than {late}")
            if running:
                left -= time.monotonic() - start
            if isinstance(message, Result):
                return message
            if message is None:
                return Result("crashed", _obituary(process))
            if message == compiling.EVENT:
                compiling.announce()
            running = message == "running"

    def stop(self) -> None:
        """End the process, and any that it started."""
        process, self._process = self._process, None
        if process is None:
            return
        with suppress(OSError, AttributeError):  # Windows has no process groups
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        with suppress(OSError):
            assert process.stdin is not None
            process.stdin.close()

    def close(self) -> None:
        self.stop()
        self._log.close()
        self._scratch.cleanup()


def _listen(stream: IO[bytes], messages: queue.SimpleQueue[Any]) -> None:
    """Put each message from the worker on the queue, and None when the worker's pipe closes."""
    with stream:
        try:
            while True:
                messages.put(pickle.load(stream))
        except (EOFError, pickle.UnpicklingError):
            messages.put(None)
        except Exception as error:
            messages.put(Result("error", f"its result could not be read: {describe(error)}"))


def _obituary(process: subprocess.Popen[bytes]) -> str:
    """Say how a worker process ended, as the reason for a crashed case."""
    with suppress(subprocess.TimeoutExpired):
        if (code := process.wait(5)) >= 0:
            return f"the worker process exited with code {code}"
        hint = ", as it is when memory runs out" if code == -9 else ""
        return f"the worker process was ended by signal {-code} ({signal.strsignal(-code)}){hint}"
    return "the worker process closed its connection"

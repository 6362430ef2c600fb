"""Get the sensor kernels ready while the input is being read.

A thread loads the largest. If that has to be compiled, as on a first run, a second process puts
the others in numba's cache meanwhile, since one process compiles only one thing at a time.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from subprocess import DEVNULL, Popen

from numba.core import event

from reedbed.sensors._batch import warm_up


class _OnCompiling(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self.helper: Popen[bytes] | None = None
        self.is_wanted = True

    def on_start(self, _: event.Event) -> None:
        if not self.is_wanted:
            raise KeyboardInterrupt  # So that bad input is told without waiting for the compiler.
        command = [sys.executable, "-P", "-m", warm_up.__name__]
        self.helper = self.helper or Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)

    def on_end(self, _: event.Event) -> None:
        pass

    def end_helper(self) -> None:
        if self.helper:
            self.helper.terminate()
            self.helper.wait()


@contextmanager
def sensor_kernels_ahead() -> Iterator[None]:
    listener = _OnCompiling()
    with ExitStack() as stack:
        stack.callback(listener.end_helper)
        stack.enter_context(event.install_listener("numba:compile", listener))
        stack.enter_context(ThreadPoolExecutor(1)).submit(warm_up.screening_kernel)
        stack.callback(setattr, listener, "is_wanted", False)
        yield

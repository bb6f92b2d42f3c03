"""Other work on the machine, to measure beside."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

START = """
import os, random, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
memory, parent = bytes(32 << 20), os.getppid()
while os.getppid() == parent:
"""
# A third of the time, in bursts of 20 to 200 ms: half compute, and half sweep through memory.
BURST = """
    end, sweeps = time.monotonic() + random.uniform(0.02, 0.2), random.random() < 0.5
    while time.monotonic() < end:
        bytearray(memory) if sweeps else sum(range(10000))
    time.sleep(random.uniform(0.04, 0.4))
"""
SPIN = """
    sum(range(100000))
"""


@contextlib.contextmanager
def on_each_core(body: str, loops_per_core: int) -> Iterator[None]:
    """Each loop has a session of its own, or the scheduler would treat them all as one program."""
    loops = [
        subprocess.Popen(
            [sys.executable, "-S", "-c", START + body, str(core)], start_new_session=True
        )
        for core in [*os.sched_getaffinity(0)] * loops_per_core
    ]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def bursts() -> contextlib.AbstractContextManager[None]:
    return on_each_core(BURST, 1)


def busy_loops() -> contextlib.AbstractContextManager[None]:
    return on_each_core(SPIN, 2)

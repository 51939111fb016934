"""How the Python benchmarks measure, and print a row."""

import re
import time
from pathlib import Path

# Idle BLAS and OpenMP threads spin for a while, and would be charged to whatever is timed next.
SETTLE_SECONDS = 0.3
# A short piece of work is repeated for this long in each turn.
TURN_SECONDS = 0.1
# Work that takes longer is not repeated. Native bf16 does, on a CPU without instructions for it.
LONG_SECONDS = 8


def best_times(options, *works):
    """The least time that each takes. They take turns, so that a busy machine slows all alike."""
    best, is_long = [float("inf")] * len(works), [False] * len(works)
    for _ in range(options.repeats):
        for i, work in enumerate(works):
            time.sleep(SETTLE_SECONDS)
            times = []
            while (len(times) < 2 or sum(times) < TURN_SECONDS) and not is_long[i]:
                start = time.perf_counter()
                work()
                times.append(time.perf_counter() - start)
                best[i] = min(best[i], times[-1])
                is_long[i] = best[i] > LONG_SECONDS
    return best


def resident_mib(field):
    """VmRSS is this process's resident memory, and VmHWM its peak: see proc(5)."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def print_row(case, *cells):
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"{case:<46}" + "".join(f"{text:>11}" for text in texts), flush=True)

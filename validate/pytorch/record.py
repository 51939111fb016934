"""Records which kernels this card's cuBLAS picks for PyTorch's calls, and how they add.

python validate/pytorch/record.py card.json.xz --workers 8                # the whole sweep
python validate/pytorch/record.py mine.json.xz --sweep --calls my.jsonl   # only your own calls

`tcemu record --all` does the first of these too. build_table.py turns the recording into a table.
This script needs PyTorch with CUDA, and NumPy, but nothing of tcemu's has to be built for it.

Each call is captured in a CUDA graph, which names its kernels without running them. For each
kernel, split and kind of call, two witnesses are then run: products whose terms cancel, so that
even a bf16 result shows the order of summation. The whole sweep took about 3 minutes on an H100
with 14 workers. It leaves out the formats that the card lacks. Before Ampere, cuBLAS ignores
allow_tf32, so a call of your own in tf32 is recorded as one in f32.

A line of my.jsonl is {"m": 8, "n": 768, "k": 3072, "format": "bf16", "mode": "bias"}. The class
Call in tcemu/_recorder/calls.py has the other fields.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "src/python"))

from tcemu._recorder import session, sweep, worker
from tcemu._recorder.calls import read_calls
from tcemu._recorder.driver import CardError, ask_apart


def show(done: session.Extent) -> None:
    print(f"{done.lines} of {done.of_lines} lines, {done.witnesses} witnesses", flush=True)


def record(arguments: argparse.Namespace) -> None:
    own = [call for path in arguments.calls for call, _ in read_calls(path)]
    output = arguments.output
    if not os.access(output.parent, os.W_OK) or (output.exists() and not output.is_file()):
        raise OSError(f"cannot write {output}")
    card, room = ask_apart(worker.inspect_card)
    workers = min(arguments.workers, room)
    lines = session.chosen_lines(own, arguments.sweep, card)
    print(f"{card.name}: {len(lines)} lines of calls, {workers} workers", flush=True)
    deadline = time.monotonic() + arguments.seconds
    session.record_sweep(
        output, card, lines, workers=workers, deadline=deadline, arguments=sys.argv[1:], saved=show
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path, help="the recording to write, as .json.xz")
    parser.add_argument("--sweep", nargs="*", choices=sweep.PARTS, default=list(sweep.PARTS))
    parser.add_argument("--calls", nargs="+", type=Path, default=[], help="your own, as JSON lines")
    parser.add_argument(
        "--workers", type=int, default=1, help="at most: each takes 4.5 GiB of the card"
    )
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop about then")
    try:
        record(parser.parse_args())
    except (CardError, OSError) as error:
        sys.exit(f"record.py: {error}")


if __name__ == "__main__":
    main()

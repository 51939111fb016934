"""Records PyTorch operators and networks on a card, and replays them on a CPU.

python validate/pytorch/case_draw.py 7 > draw.jsonl                      # from the seed 7
python validate/pytorch/cases.py record draw.jsonl mine.jsonl            # on the card
python validate/pytorch/cases.py replay mine.jsonl --gpu a100 --jobs 4   # anywhere

A replay prints each case that differs, and the shares that agree. Its status is 1 if a verdict
claimed bytes that the card did not give. It runs the code in the files, so replay only those that
you trust. docs/reference/recording-format.md describes their lines.
"""

from __future__ import annotations

import argparse
import functools
import gzip
import json
import multiprocessing
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from case_builder import build, title
from tcemu._recorder.operators import Case, digest, with_digest

KERNEL_NAME_LENGTH = 100
# These need a card's generator or its optimisers, which CPU tensors do not get.
ON_VIRTUAL_CARD = ("random", "backward", "train")


class Outcome(NamedTuple):
    agrees: bool
    claimed: bool  # The verdict said that these are the card's bytes.
    verdict: str


def read(path: Path) -> list[Case]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def kernel_names(work: Callable[[], Any]) -> list[str]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
        torch.cuda.synchronize()
    events = (each for each in profile.events() if each.device_type.name == "CUDA")
    names = (re.sub(r"^void |at::native::|\(anonymous namespace\)::", "", x.name) for x in events)
    return list(dict.fromkeys(name[:KERNEL_NAME_LENGTH] for name in names))


def record(case: Case, *, with_kernels: bool) -> Case:
    # Training changes its model, so it starts afresh each time.
    once = None if case.get("task") == "train" else build(case, "cuda")
    line = with_digest(case, once or (lambda: build(case, "cuda")()))
    if with_kernels:
        line["kernels"] = kernel_names(once or build(case, "cuda"))
    return line


def replay(case: Case, gpu: str = "h100", *, virtual: bool = False) -> Outcome:
    import tcemu.torch

    if virtual or case["group"] in ON_VIRTUAL_CARD or case.get("device") == "cuda":
        with tcemu.torch.virtual_card(gpu) as run:
            found = digest(build(case, "cuda")())
    else:
        work = build(case)
        with tcemu.torch.emulate(gpu) as run:
            result = work()
        found = digest(result)
    return Outcome(found == case["sha256"], bool(run.verdict), str(run.verdict))


def attempt(function: Callable[[Case], Any], case: Case) -> tuple[Case, Any]:
    try:
        return case, function(case)
    except Exception as error:
        return case, f"{type(error).__name__}: {error}"


def each_of(function: Callable[[Case], Any], cases: list[Case], jobs: int) -> Iterator[Any]:
    """Each case with its result, or with the text of its exception."""
    if jobs == 1:
        yield from (attempt(function, case) for case in cases)
        return
    # A forked process cannot use CUDA if its parent has, so this one never does.
    with multiprocessing.get_context("fork").Pool(jobs, torch.set_num_threads, [1]) as pool:
        yield from pool.imap_unordered(functools.partial(attempt, function), cases)


def write_recording(
    function: Callable[[Case], Case],
    cases: list[Case],
    options: argparse.Namespace,
    describe: Callable[[Case], str],
) -> int:
    with options.output.open("x", buffering=1) as output:
        for case, line in each_of(function, cases, options.jobs):
            if isinstance(line, str):
                print(f"not recorded: {describe(case)}: {line}")
            else:
                print(json.dumps(line), file=output)
    print(f"recorded on {torch.cuda.get_device_name()} with PyTorch {torch.__version__}")
    return 0


def record_all(cases: list[Case], options: argparse.Namespace) -> int:
    function = functools.partial(record, with_kernels=options.kernels)
    return write_recording(function, cases, options, title)


def print_replay(
    function: Callable[[Case], Outcome],
    cases: list[Case],
    jobs: int,
    describe: Callable[[Case], str],
    group_of: Callable[[Case], str],
    *,
    doubts: bool = False,
) -> int:
    """Returns the exit status. With `doubts`, it also shows the doubted cases that agree."""
    repeating = [case for case in cases if case.get("repeats", True)]
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for case, result in each_of(function, repeating, jobs):
        agrees, claimed, verdict = (False, False, result) if isinstance(result, str) else result
        false = claimed and not agrees
        counts[group_of(case)].update(cases=1, agree=agrees, claimed=claimed, false=false)
        if not agrees or (doubts and not claimed):
            label = "FALSE VERDICT" if false else "agrees" if agrees else "differs"
            print(f"{label}: {describe(case)}\n    {verdict}", flush=True)
    print(f"{'group':20} cases  agree  claimed  false verdicts")
    for group, count in sorted(counts.items()):
        print(f"{group:20} {count['cases']:5} {count['agree']:6} {count['claimed']:8}", end="")
        print(f"{count['false']:16}")
    print(f"left out, since the card does not repeat them: {len(cases) - len(repeating)}")
    return int(any(count["false"] for count in counts.values()))


def replay_all(cases: list[Case], options: argparse.Namespace) -> int:
    function = functools.partial(replay, gpu=options.gpu, virtual=options.virtual)
    return print_replay(
        function, cases, options.jobs, title, lambda case: case["group"], doubts=options.doubts
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    recorder, replayer = commands.add_parser("record"), commands.add_parser("replay")
    recorder.add_argument("files", type=Path, nargs=1)
    recorder.add_argument("output", type=Path)
    recorder.add_argument("--kernels", action="store_true", help="name the kernels that ran")
    recorder.set_defaults(run=record_all)
    replayer.add_argument("files", type=Path, nargs="+")
    replayer.add_argument("--gpu", default="h100")
    replayer.add_argument("--virtual", action="store_true", help="run all on a virtual card")
    replayer.add_argument("--doubts", action="store_true", help="show doubted cases that agree")
    replayer.set_defaults(run=replay_all)
    for command in recorder, replayer:
        command.add_argument("--group", action="append", help="only this group")
        command.add_argument("--match", default="", help="only titles with this regular expression")
        command.add_argument("--jobs", type=int, default=1, help="processes")
    options = parser.parse_args()
    cases = [
        case
        for path in options.files
        for case in read(path)
        if case["group"] in (options.group or [case["group"]])
        and re.search(options.match, title(case))
    ]
    return options.run(cases, options)


if __name__ == "__main__":
    sys.exit(main())

"""Records the Triton kernels of triton_cases.py on a card, or checks the emulator against that.

    record_triton.py record FILE [--first SEED] [--raw FILE.npz]    on the card
    record_triton.py check FILE [FAMILY...]                         anywhere

A line of the file holds a family, a seed, and the digests of the results for that seed and the next
ones. A dash stands for a case that the card refused. A draw whose seeds nobody has studied measures
how often the emulator is right, and how often its verdict is wrong.
"""

import argparse
import multiprocessing
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
import triton

from triton_cases import FAMILIES, digest, run_case

RAW_BYTES = 4096


def record_case(case):
    try:
        return run_case(*case)[1]
    except (triton.TritonError, RuntimeError) as error:
        print(*case, "is left out:", str(error).splitlines()[-1], file=sys.stderr)
        return []


def record(options):
    raw = {}
    with (
        multiprocessing.get_context("spawn").Pool(options.jobs) as pool,
        options.file.open("x") as file,
    ):
        print(f"# {torch.cuda.get_device_name()}, Triton {triton.__version__}", file=file)
        for function, count in FAMILIES.items():
            family, seeds = function.__name__, range(options.first, options.first + count)
            outcomes = pool.map(record_case, [(family, seed) for seed in seeds], 1)
            digests = (digest(each) if each else "-" for each in outcomes)
            print(family, options.first, *digests, file=file, flush=True)
            for seed, results in zip(seeds, outcomes, strict=True):
                starts = b"".join(each[:RAW_BYTES] for each in results)
                raw[f"{family} {seed}"] = np.frombuffer(starts, np.uint8)
    if options.raw:
        np.savez_compressed(options.raw, **raw)


def read_cases(path):
    rows = (line.split() for line in path.read_text().splitlines() if not line.startswith("#"))
    return [
        (family, seed, recorded)
        for family, first, *digests in rows
        for seed, recorded in enumerate(digests, int(first))
        if recorded != "-"
    ]


def check_case(case):
    """Also gives the case's choices, whether it agrees, and the verdict: None for a refusal."""
    from tcemu import UnsupportedError
    from tcemu.torch import virtual_card

    family, seed, recorded = case
    with virtual_card("h100", threads=1) as card:
        try:
            about, results = run_case(family, seed)
        except UnsupportedError as error:
            return case, str(error), False, None
    return case, about, digest(results) == recorded, card.verdict


def check(options):
    cases = [
        x for x in read_cases(options.file) if x[0] in options.families or not options.families
    ]
    counts = {}
    with multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
        for (family, seed, _), about, agrees, verdict in pool.imap(check_case, cases):
            if not agrees:
                print(family, seed, about, "IS WRONGLY CLAIMED" if verdict else verdict)
            for name in family, "all":
                counts.setdefault(name, Counter()).update(
                    cases=1,
                    agree=agrees,
                    refused=verdict is None,
                    claimed=bool(verdict),
                    wrongly=bool(verdict) > agrees,
                )
    for name, count in counts.items():
        print(name, *(f"{key} {int(value)}" for key, value in count.items()), sep="\t")
    return bool(counts["all"]["wrongly"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=("record", "check"))
    parser.add_argument("file", type=Path)
    parser.add_argument("families", nargs="*", help="check only these")
    parser.add_argument("--first", type=int, default=0, help="the first seed of each family")
    parser.add_argument("--raw", type=Path, help="also keep the first bytes of each result here")
    parser.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    options = parser.parse_args()
    return record(options) if options.action == "record" else check(options)


if __name__ == "__main__":
    sys.exit(main())

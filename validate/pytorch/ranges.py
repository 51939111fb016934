"""Checks tcemu's ranges against a card whose table is withheld. docs/results/drift.md has the
method and the figures."""

from __future__ import annotations

import argparse
import itertools
import json
import lzma
import statistics
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

import range_networks
import range_products
from range_networks import VARIANTS
from tcemu._recorder.card import check_card
from tcemu._recorder.driver import CardError
from tcemu.torch._variants import DEFAULT_VARIANTS, HEADROOM

KINDS = {"products": range_products, "networks": range_networks}
Line = dict[str, Any]


def shortened(value: Any) -> Any:
    """Four digits of a figure and sixteen of a digest, so that a recording stays small."""
    if isinstance(value, dict):
        return {name: shortened(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(shortened, value))
    if isinstance(value, float):
        return float(f"{value:.4g}")
    return value[:16] if isinstance(value, str) else value


def record(arguments: argparse.Namespace) -> None:
    try:
        check_card()
    except CardError as error:
        sys.exit(f"ranges.py: {error}")
    kind, card = KINDS[arguments.kind], torch.cuda.get_device_name()
    for case in itertools.islice(kind.draw_cases(arguments.seed), arguments.count):
        line = kind.check(case, arguments.architecture, card)
        print(json.dumps({"device": card, **shortened(line)}), flush=True)


def read_lines(path: Path) -> list[Line]:
    text = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return [json.loads(line) for line in text.splitlines() if line.strip()]


def product_holds(found: Line) -> bool:
    ends, card = found["range"], found["card"]
    return all(ends[name][0] <= card[name] <= ends[name][1] for name in ("share", "relative"))


def tolerance_holds(found: Line) -> bool:
    return all(found["card"][name] <= found["range"][name] for name in ("rtol", "atol"))


def network_range(line: Line, variants: int) -> tuple[float, float]:
    found = [each["relative"] for each in line["withheld"][: variants + 1]]
    return min(found), HEADROOM * max(found)


def network_holds(line: Line, variants: int) -> bool:
    least, most = network_range(line, variants)
    return least <= line["card"]["relative"] <= most


def tally(items: Sequence[Any], test: Callable[[Any], bool] = bool) -> str:
    return f"{sum(map(test, items))} of {len(items)}"


def width(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.1f}" if ratios else "-"


def product_row(found: list[Line]) -> list[str]:
    drifting = [each for each in found if each["card"]["share"]]
    return [
        tally(found, lambda each: each["card"]["share"] > 0),
        tally(drifting, product_holds),
        tally(drifting, tolerance_holds),
        width([each["range"]["relative"][1] / each["card"]["relative"] for each in drifting]),
        tally([same for each in found for same in each["plausible_bytes"]]),
    ]


def network_row(lines: list[Line], variants: int) -> list[str]:
    drifting = [line for line in lines if line["card"]["relative"]]
    tops = [network_range(line, variants)[1] for line in drifting]
    return [
        tally(lines, lambda line: line["card"]["relative"] > 0),
        tally(drifting, lambda line: network_holds(line, variants)),
        width([top / line["card"]["relative"] for top, line in zip(tops, drifting, strict=True)]),
    ]


def group_of(line: Line) -> str:
    if "network" in line:
        return "CNNs" if line["network"] == "cnn" else f"Decoders in {bits_of(line)}"
    if line["format"] not in ("f16", "bf16"):
        return line["format"]
    return f"16 bits, {'odd sizes' if (line['n'] | line['k']) % 8 else 'aligned'}"


def bits_of(line: Line) -> str:
    return "16 bits" if line["format"] in ("f16", "bf16") else "f32 or tf32"


def summary(lines: list[Line]) -> list[list[str]]:
    """The rows of the manual's tables."""
    rows = []
    for kind in [x for x in lines if "network" not in x], [x for x in lines if "network" in x]:
        names = sorted(set(map(group_of, kind)))
        groups = {name: [x for x in kind if group_of(x) == name] for name in names} | {"All": kind}
        if kind and "network" in kind[0]:
            rows += [
                [name, *network_row(group, DEFAULT_VARIANTS)] for name, group in groups.items()
            ]
            rows.append([f"All, with {VARIANTS} variants", *network_row(kind, VARIANTS)])
        elif kind:
            for name, group in groups.items():
                rows.append([name, *product_row([x["withheld"] for x in group])])
            unsure = [x["inferred"] for x in kind if "inferred" in x]
            rows.append(["With the table, where a plan is inferred", *product_row(unsure)])
    return rows


def summarize(arguments: argparse.Namespace) -> None:
    for row in summary([line for path in arguments.files for line in read_lines(path)]):
        print(f"| {' | '.join(row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("record", help="run random cases on this card, and in tcemu")
    command.add_argument("kind", choices=KINDS)
    command.add_argument("--seed", type=int, required=True)
    command.add_argument("--count", type=int, default=100)
    command.add_argument("--architecture", default="hopper", help="the card's, which has no table")
    command.set_defaults(run=record)
    command = commands.add_parser("summary", help="count how often the ranges held")
    command.add_argument("files", type=Path, nargs="+")
    command.set_defaults(run=summarize)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()

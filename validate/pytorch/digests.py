"""Records the SHA-256 of whole PyTorch calls on a card, or replays such a file on the CPU.

That is how plans are scored. Only `replay` needs tcemu to be built.
"""

from __future__ import annotations

import argparse
import itertools
import json
import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "src/python"))

from tcemu._recorder import sweep, workloads
from tcemu._recorder.calls import Call, read_calls
from tcemu._recorder.card import check_card
from tcemu._recorder.driver import CardError
from tcemu._recorder.products import replay_call
from tcemu._recorder.worker import product_digest


def drawn_calls(seed: int, count: int, swept: bool) -> list[Call]:
    calls = workloads.realistic_calls(seed)
    return list(itertools.islice((c for c in calls if sweep.has_shape(c) == swept), count))


def draw(arguments: argparse.Namespace) -> int:
    calls = drawn_calls(arguments.seed, arguments.count, arguments.swept)
    for seed, call in enumerate(calls, 1000):
        print(json.dumps({**call.record(), "seed": seed}))
    return 0


def record(arguments: argparse.Namespace) -> int:
    try:
        check_card()
    except CardError as error:
        sys.exit(f"digests.py: {error}")
    for call, line in read_calls(arguments.calls):
        try:
            digest = product_digest(call, line["seed"])
        except (RuntimeError, ValueError) as error:
            print(f"left out {json.dumps(line)}: {error}", file=sys.stderr)
        else:
            print(json.dumps({**line, "sha256": digest}), flush=True)
    return 0


def replay(arguments: argparse.Namespace) -> int:
    """Fails if a call whose plan is called recorded differs."""
    made: Counter[str] = Counter()
    matched: Counter[str] = Counter()
    for call, line in read_calls(arguments.calls):
        evidence, same = replay_call(call, line, arguments.gpu, arguments.table)
        made[evidence] += 1
        matched[evidence] += same
        if arguments.verbose or not same:
            print("matches" if same else "differs", evidence, json.dumps(call.record()), flush=True)
    for evidence in ("recorded", "inferred", "assumed"):
        print(f"{evidence}: {matched[evidence]} of {made[evidence]} match")
    return int(matched["recorded"] < made["recorded"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("draw", help="print random realistic calls")
    command.add_argument("--seed", type=int, required=True)
    command.add_argument("--count", type=int, default=200)
    command.add_argument("--swept", action="store_true", help="of the sweep's shapes, not others")
    command.set_defaults(run=draw)
    command = commands.add_parser("record", help="print calls with this card's digests")
    command.add_argument("calls", type=Path)
    command.set_defaults(run=record)
    command = commands.add_parser("replay", help="compare tcemu with the digests")
    command.add_argument("calls", type=Path)
    command.add_argument("--gpu", required=True)
    command.add_argument("--table", action="append", type=Path, default=[], help="a plan table")
    command.add_argument("--verbose", action="store_true", help="list the matches too")
    command.set_defaults(run=replay)
    arguments = parser.parse_args()
    return int(arguments.run(arguments))


if __name__ == "__main__":
    sys.exit(main())

"""Runs that stand for what a card's libraries might do where their order is not recorded."""

from collections import Counter

from .._analysis import check_count
from ._products import Emulator
from ._report import Call

# The far end and the near end of the range. Each costs a pass of the network.
DEFAULT_VARIANTS = 2
MOST_VARIANTS = 1000
# Variants are only a sample of a network's orders, so a range of relative differences ends this
# many times above their largest. docs/results/drift.md has how often a card stays below that.
HEADROOM = 1.25


def open_calls(emulator: Emulator) -> Counter[Call]:
    calls = emulator.tally.of(Call) + emulator.others.of(Call)
    return Counter({call: count for call, count in calls.items() if call.order_is_open})


def check_variants(name: str, count: int) -> int:
    if not 0 <= count <= MOST_VARIANTS:
        raise ValueError(f"{name} must be from 0 to {MOST_VARIANTS}, not {count}")
    return check_count(name, count, least=0)


def variants_of(emulator: Emulator, count: int) -> list[Emulator]:
    numbers = range(1, check_variants("the number of variants", count) + 1)
    return [
        Emulator(emulator.chooser.vary(number), strict=emulator.strict, threads=emulator.threads)
        for number in (numbers if open_calls(emulator) else ())
    ]

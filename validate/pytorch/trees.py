"""Turns a survey's answers into a table's trees: rules that every answer bears out, and decision
trees for the other calls. Needs a C compiler."""

from __future__ import annotations

import ctypes
import functools
import itertools
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

import survey_calls
from survey_calls import Condition
from tcemu._recorder.calls import Call
from tcemu._recorder.table_text import Row, Tree, kind_text

LEAF = -1
# A leaf is kept if it puts more than this many answers right.
LEAF_COST = 2.3
# A rule needs this many answers, and the card's own among them.
FEWEST_FOR_A_RULE, FEWEST_OWN = 10000, 3000
TILES = {"c": (32, 32), "d": (32, 64), "e": (64, 32), "f": (64, 64), "g": (32, 128)}
TILES |= {"h": (128, 32), "o": (1, 1)}
LETTERS = "mnkbpqrlw" + "".join(TILES)
NO_ANSWER = ".", ""

Nodes = list[tuple[str, str]]


def unfolded(row: Row) -> tuple[str, np.ndarray, Iterable[str], np.ndarray]:
    """As Answers.add takes it."""
    sizes = np.where(np.equal(row.sizes, 0), np.array(row.points)[:, None], row.sizes)
    counts, plans = zip(*row.runs, strict=True)
    return row.kind, sizes.astype(np.int32), plans, np.repeat(range(len(counts)), counts)


class Answers:
    """For each kind of call, rows of m, n, k and batch, and the number of each one's plan."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.numbers: dict[str, int] = {}
        self.parts: defaultdict[str, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
        for row in rows:
            self.add(*unfolded(row))

    def add(self, kind: str, sizes: np.ndarray, plans: Iterable[str], indices: np.ndarray) -> None:
        numbers = [self.numbers.setdefault(plan, len(self.numbers)) for plan in plans]
        self.parts[kind].append((sizes, np.array(numbers, np.int32)[indices]))

    def of(self, kind: Call, conditions: list[Condition]) -> tuple[np.ndarray, np.ndarray]:
        nothing = np.empty((0, 4), np.int32), np.empty(0, np.int32)
        sizes, numbers = map(
            np.concatenate, zip(nothing, *self.parts[kind_text(kind)], strict=True)
        )
        wanted = survey_calls.all_hold(conditions, sizes)
        return sizes[wanted], numbers[wanted]

    def plans(self, numbers: np.ndarray) -> list[str]:
        """Those that have these numbers, the commonest first."""
        counts, texts = np.bincount(numbers), list(self.numbers)
        return [texts[i] for i in np.argsort(-counts, kind="stable") if counts[i]]


def measures(sizes: np.ndarray) -> np.ndarray:
    """What a test may ask about, in the order of LETTERS. src/select/cublas/tree.c agrees."""
    m, n, k, batch = sizes.T.astype(np.int64)
    aligned = (np.minimum(x & -x, most) for x, most in ((m, 8), (n, 8), (k, 128)))
    tiles = (-(-m // rows) * -(-n // columns) * batch for rows, columns in TILES.values())
    work = -(-m * n * k * batch // 4096)
    return np.minimum([m, n, k, batch, *aligned, k % 64, work, *tiles], 2**31 - 1).astype(np.int32)


@functools.cache
def grower() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("grow_tree.c"), f"{folder}/grow_tree.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(library)


class Grower(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int64),
        ("features", ctypes.c_int64),
        ("leaf_cost", ctypes.c_double),
        ("arrays", ctypes.c_void_p * 7),
        ("used", ctypes.c_int64),
    )


def grow(values: np.ndarray, labels: np.ndarray, leaf_cost: float = LEAF_COST) -> list[list[int]]:
    """Each node's feature and limit, or LEAF and a label, from the root down and left first."""
    features, count = values.shape
    by_value = np.empty((features, count, 3), np.int32)
    for samples, feature in zip(by_value, values, strict=True):
        order = np.argsort(feature, kind="stable")
        samples[:] = np.column_stack([feature[order], labels[order], order])
    counts = np.arange(count + 2.0)
    nodes, tallies = np.empty((2 * count, 2), np.int32), np.zeros((2, labels.max() + 1), np.int32)
    arrays = by_value, np.empty_like(by_value[0]), np.empty(count, bool), *tallies
    arrays += counts * np.log(np.maximum(counts, 1)), nodes
    state = Grower(count, features, leaf_cost, tuple(each.ctypes.data for each in arrays))
    grower().grow(ctypes.byref(state), ctypes.c_int64(0), ctypes.c_int64(count))
    return nodes[: state.used].tolist()


def test_of(condition: Condition) -> tuple[str, str]:
    """The calls that meet the condition go to its first subtree for <, and else to its second."""
    axis, relation, number = condition
    return f"{number // 2}{'pqr'[axis]}" if relation == "%" else f"{number}{'mnkb'[axis]}", ""


def only_if(conditions: list[Condition], nodes: Nodes) -> Nodes:
    for condition in reversed(conditions):
        subtrees = [*nodes, NO_ANSWER] if condition.relation == "<" else [NO_ANSWER, *nodes]
        nodes = [test_of(condition), *subtrees]
    return nodes


def order_in(plan: str, idle: str) -> str:
    """A plan's recipe, without the parameters that its kind of call leaves idle."""
    return re.sub(rf" ({idle})=\S+", "", plan.partition(": ")[0].partition(" ")[2])


def rule_tree(
    kind: Call, conditions: list[Condition], others: Answers, own: Answers
) -> Iterator[Tree]:
    conditions = survey_calls.domain(kind, of_rule=True) + conditions
    foreign, listed = (answers.of(kind, conditions)[1] for answers in (others, own))
    plans = own.plans(listed) + others.plans(foreign)
    count = len(foreign) + len(listed)
    if count < FEWEST_FOR_A_RULE or len(listed) < FEWEST_OWN:
        return
    idle = "c_join" if kind.has_bias else "c_join|bias_join"
    orders = {order_in(plan, idle) for plan in plans}
    if len(orders) > 1 or any(plan.startswith("assumed") for plan in plans):
        print(f"no rule for {kind_text(kind)}, batch {kind.batch}: {sorted(set(plans))[:4]}")
        return
    note = f"a rule that held in all {count} calls that were asked in its range"
    yield Tree(kind_text(kind), only_if(conditions, [("!", merged(plans))]), note)


def merged(plans: list[str]) -> str:
    """The first of plans that add alike, without its kernel, which the others need not share."""
    return plans[0].partition(":")[0]


def fitted(kind: Call, surveyed: Answers, sizes: np.ndarray, numbers: np.ndarray) -> Nodes:
    if not len(sizes):
        return [NO_ANSWER]
    alike: defaultdict[tuple[bool, str], list[str]] = defaultdict(list)
    for plan in surveyed.plans(numbers):
        order = order_in(plan, "c_join" if kind.has_bias else "bias_join")
        alike[plan.startswith("assumed"), order].append(plan)
    labels = np.empty(len(surveyed.numbers), np.int32)
    for label, plans in enumerate(alike.values()):
        labels[[surveyed.numbers[plan] for plan in plans]] = label
    leaves = [("", merged(plans)) for plans in alike.values()]
    return [
        leaves[value] if feature == LEAF else (f"{value}{LETTERS[feature]}", "")
        for feature, value in grow(measures(sizes), labels[numbers])
    ]


def decision_tree(kind: Call, surveyed: Answers, asked: str) -> Iterator[Tree]:
    """The alignments come first, so that a class of them with no answers gets none."""
    domain = survey_calls.domain(kind)
    sizes, numbers = surveyed.of(kind, domain)
    note = f"by a tree grown from {len(sizes)} choices of {asked}"
    nodes: Nodes = []
    for condition in survey_calls.aligned(kind) if kind.out_dtype.itemsize == 2 else ():
        holds = condition.holds(sizes)
        nodes += test_of(condition), *fitted(kind, surveyed, sizes[~holds], numbers[~holds])
        sizes, numbers = sizes[holds], numbers[holds]
    nodes += fitted(kind, surveyed, sizes, numbers)
    if any(plan for _, plan in nodes):
        yield Tree(kind_text(kind), only_if(domain, nodes), note)


def grow_all(own: Answers, others: Answers, fit: Answers, asked: str) -> list[Tree]:
    """Rules are tried on the card's own answers and on other cards'. Trees are grown from `fit`."""
    found: list[Iterable[Tree]] = []
    for kind, _ in survey_calls.kinds():
        if conditions := survey_calls.rule(kind):
            found.append(rule_tree(kind, conditions, others, own))
        found.append(decision_tree(kind, fit, asked))
    return list(itertools.chain(*found))

"""Runs a piece of scalar PTX for many threads at once: a library function, or inline assembly."""

import re
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array
from ._ptx import Ptx
from ._ptx_instructions import PREDICATE, TYPES, U64, UnknownInstruction, meaning_of

_STATEMENT = re.compile(
    r"\s*(?:([$\w]+):|(?:@(!?)(\S+)\s+)?([a-z][\w.:]*)\s*([^;]*);|\.[^;]*;|[{}])"
)
_TABLE = re.compile(r"\.global \.align \d+ \.b8 (\S+)\[(\d+)\] = {([^}]*)}")
_LOCAL_BYTES = 128
_MOST_STEPS = 1 << 20


class _Statement(NamedTuple):
    name: str
    operands: list[str]
    guard: str | None
    is_negated: bool


def _parts(vector: str) -> list[str]:
    return [each.strip() for each in vector.strip("{}").split(",")]


def _literal(text: str, kind: np.dtype[Any]) -> int:
    if text[:2].lower() in ("0f", "0d"):
        return int(text[2:], 16)
    if kind.kind == "f":
        return int(np.array(float(text), kind).view(f"u{kind.itemsize}"))
    return int(text.rstrip("uU"), 0) % 2**64


class Program:
    """If the text is a whole module, its kernel runs, and what that stores is called `result`."""

    def __init__(self, text: str) -> None:
        self.may_be_fused = any(
            how.fused_by in ("ptxas", "unsure") for x in Ptx(text, True).sums.values() for how in x
        )
        self.addresses, tables = {"__local_depot0": 0, "%tid.x": 0}, b""
        for name, length, numbers in _TABLE.findall(text):
            self.addresses[name] = len(tables)
            tables += bytes(map(int, numbers.split(","))).ljust(int(length), b"\0")
        self.tables = np.frombuffer(tables, np.uint8)
        self.is_module = ".entry" in text
        if self.is_module:
            text = text[text.index("{", text.index(".entry")) : text.index("$L__func_end")]
        self.statements: list[_Statement] = []
        self.labels: dict[str, int] = {}
        text, at = re.sub(r"//.*|\.loc\s.*", "", text).rstrip(), 0
        while at < len(text):
            found = _STATEMENT.match(text, at) or _STATEMENT.match(text + ";", at)
            if found is None:
                self.statements.append(_Statement(text[at:].split()[0], [], None, False))
                break
            label, negation, guard, name, rest = found.groups()
            if label:
                self.labels[label] = len(self.statements)
            elif name:
                operands = re.findall(r"{[^}]*}|\[[^]]*]|[^,\s]+", rest)
                self.statements.append(_Statement(name, operands, guard, bool(negation)))
            at = found.end()

    def run(self, given: dict[str, Array], count: int, wanted: dict[str, Any]) -> list[Array]:
        """Threads that part at a branch take turns, the earliest in the code first."""
        threads = _Threads(self, count)
        for name, values in given.items():
            threads.write(name, values)
        waiting = {0: np.arange(count)}
        for _ in range(_MOST_STEPS):
            if (at := min(waiting)) == len(self.statements):
                threads.select(waiting[at])
                return [threads.read(name, kind) for name, kind in wanted.items()]
            everyone = active = waiting.pop(at)
            name, operands, guard, is_negated = self.statements[at]
            if guard:
                threads.select(everyone)
                holds = threads.read(guard, PREDICATE) != is_negated
                active = everyone[holds]
            ways = [(at + 1, everyone)]
            if name.startswith(("bra", "ret")):
                target = self.labels[operands[0]] if operands else len(self.statements)
                ways = [(target, active), *([(at + 1, everyone[~holds])] if guard else [])]
            elif active.size:
                threads.select(active)
                threads.execute(name, operands)
            for to, going in ways:
                if going.size:
                    waiting[to] = np.union1d(waiting[to], going) if to in waiting else going
        raise UnknownInstruction("a loop that does not end")


class _Threads:
    def __init__(self, program: Program, count: int) -> None:
        self._program, self._count, self._active_count = program, count, count
        self._active: slice | Array = slice(None)
        self._registers: dict[str, Array] = {}
        self._local: Array | None = None

    def select(self, active: Array) -> None:
        self._active_count = active.size
        self._active = slice(None) if active.size == self._count else active

    def read(self, operand: str, kind: np.dtype[Any]) -> Array:
        if operand in self._registers:
            raw = self._registers[operand][self._active]
        elif operand.startswith("{"):
            parts = _parts(operand)
            size = kind.itemsize // len(parts)
            pieces = [self.read(each, np.dtype(f"u{size}")) for each in parts]
            return np.stack(pieces, 1).view(kind)[:, 0]
        elif operand[0] in "-0123456789":
            raw = np.full(self._active_count, _literal(operand, kind), U64)
        elif operand in self._program.addresses or re.match(
            r"%(r|rd|rs|p|SP)\d*$|f_param", operand
        ):
            raw = np.full(self._active_count, self._program.addresses.get(operand, 0), U64)
        else:
            raise UnknownInstruction(operand)
        return raw != 0 if kind == PREDICATE else raw.astype(f"u{kind.itemsize}").view(kind)

    def write(self, operand: str, values: Array) -> None:
        if operand.startswith("{"):
            parts = _parts(operand)
            pieces = np.ascontiguousarray(values).view(f"u{values.itemsize // len(parts)}")
            for i, each in enumerate(parts):
                self.write(each, pieces[i :: len(parts)])
            return
        if operand not in self._registers:
            self._registers[operand] = np.zeros(self._count, U64)
        is_integer = values.dtype.kind in "iub"
        self._registers[operand][self._active] = (
            values if is_integer else values.view(f"u{values.itemsize}")
        )

    def _access(self, name: str, operands: list[str]) -> None:
        verb, space, *_, type_name = name.split(".")
        kind, is_module = TYPES[type_name], self._program.is_module
        if not is_module or (verb, space) == ("st", "param") or ".v" in name:
            raise UnknownInstruction(name)
        if (verb, space) == ("st", "global"):
            self.write("result", self.read(operands[1], kind))
            return
        base, _, offset = operands[verb == "ld"].strip("[]").partition("+")
        if space == "param":
            self.write(operands[0], self.read(base, kind))
            return
        start = self.read(base, TYPES["s32"]) + int(offset or 0)
        places = start[:, None] + np.arange(kind.itemsize)
        if space == "global":
            self.write(operands[0], self._program.tables[places].view(kind)[:, 0])
            return
        if self._local is None:
            self._local = np.zeros((self._count, _LOCAL_BYTES), np.uint8)
        rows = np.arange(self._count)[self._active, None]
        if verb == "ld":
            self.write(operands[0], self._local[rows, places].view(kind)[:, 0])
        else:
            self._local[rows, places] = self.read(operands[1], kind)[:, None].view(np.uint8)

    def _with_carry(self, name: str, operands: list[str]) -> None:
        """The additions of 32 bits with which longer ones are made."""
        words = name.split(".")
        terms = [self.read(each, TYPES["u32"]).astype(U64) for each in operands[1:]]
        if words[0].startswith("mad"):
            terms[:2] = [terms[0] * terms[1] >> 32 * ("hi" in words) & 0xFFFFFFFF]
        if words[0].endswith("c"):
            terms[1] += self.read("carry", U64)
        total = terms[0] - terms[1] if words[0].startswith("sub") else terms[0] + terms[1]
        self.write(operands[0], total)
        if "cc" in words:
            self.write("carry", total >> 32 & 1)

    def execute(self, name: str, operands: list[str]) -> None:
        if re.fullmatch(r"(ld|st)\.(param|global|local)\..*\d", name):
            self._access(name, operands)
        elif re.fullmatch(r"(add|sub|mad)(c\..*|.*\.cc\.)u32", name):
            self._with_carry(name, operands)
        elif name.startswith("griddepcontrol."):
            self.write("$0", np.zeros(1, U64))
        else:
            function, kinds = meaning_of(name)
            args = (self.read(x, kinds[min(i, len(kinds) - 1)]) for i, x in enumerate(operands[1:]))
            self.write(operands[0], function(*args))

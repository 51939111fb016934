"""Reads from a kernel's PTX which multiplications are fused into additions.

LLVM fuses most, and writes `fma`. ptxas fuses more, such as the product that ends a division.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from ._sites import Site

_FLOAT = r"\.b?f(16|32|64)(x2)?$"
_SUM = re.compile(rf"(add|sub|fma)\b.*{_FLOAT}")
_PRODUCT = re.compile(rf"(mul|div\.full|div\.approx)(\.ftz)?{_FLOAT}")
_PASSES_ON = re.compile(r"mov\.|neg\.|prmt\.")
_ONES = {"0x3F80", "0x3F803F80", "1065369472"}  # In bf16.
_STATEMENT = re.compile(r"(?:@\S+ )?([a-z][\w.:]+)\s+({[^}]*}|[^,]*), ([^;]*);")
_REGISTER = re.compile(r"%\w+")


class Sum(NamedTuple):
    """What becomes of an addition."""

    fused_by: str  # "llvm", "ptxas" or "". With "unsure", ptxas may or may not.
    # With "llvm", the site of a product that is left as the addend. With "ptxas", of the fused one.
    product: Site | None = None


class _Instruction(NamedTuple):
    name: str
    sources: list[str]
    site: Site
    block: int  # Counts the runs of code without labels and branches.
    line: int


def _machine_code(
    text: str, lines: set[int], assemble: Callable[[str], str]
) -> dict[int, set[str]]:
    """Whether the additions on those lines end as "ADD" or "FMA". Each gets its own location."""
    marked = (
        f".loc 1 {number} 0\n{line}\n.loc 1 1 0" if number in lines else line
        for number, line in enumerate(re.sub(r"\.loc\s.*", ".loc 1 1 0", text).splitlines())
    )
    parts = re.split(r'//## File ".*", line (\d+)', assemble("\n".join(marked)))
    became: dict[int, set[str]] = {number: set() for number in lines}
    for number, code in zip(map(int, parts[1::2]), parts[2::2], strict=True):
        if number in became:
            became[number].update(re.findall(r" [FD](ADD|FMA)\b", code))
    return became


class Ptx:
    """`assemble` turns PTX into the card's own code, as text with the lines that `.loc` gives."""

    def __init__(
        self, text: str, fuses: bool, assemble: Callable[[str], str] | None = None
    ) -> None:
        self._makers: dict[str, list[_Instruction]] = defaultdict(list)
        self._users: dict[str, list[_Instruction]] = defaultdict(list)
        self._fuses = fuses
        instructions = self._read(text)
        self.sites = {each.site for each in instructions}
        self.by_constant: dict[Site, set[bool]] = defaultdict(set)  # For divisions.
        for each in instructions:
            if each.name.startswith("div.full"):
                self.by_constant[each.site].add(self._origin(each.sources[1])[0][0] != "%")
        sums = [(each, self._sum(each)) for each in instructions if _SUM.match(each.name)]
        unsure = {x.line for x, how in sums if how.fused_by == "unsure" and "16" not in x.name}
        became = _machine_code(text, unsure, assemble) if unsure and assemble else {}
        self.sums: dict[Site, Counter[Sum]] = defaultdict(Counter)
        for each, how in sums:
            self.sums[each.site][self._settled(each, how, became.get(each.line, set()))] += 1

    def _settled(self, instruction: _Instruction, how: Sum, became: set[str]) -> Sum:
        if became == {"ADD"}:
            return Sum("")
        is_fused = became == {"FMA"} and len(self._products(instruction)) == 1
        return how._replace(fused_by="ptxas") if is_fused else how

    def _read(self, text: str) -> list[_Instruction]:
        instructions, block = [], 0
        site: Site = ()
        for number, line in enumerate(map(str.strip, text.splitlines())):
            if line.startswith(".loc\t"):
                places = re.findall(r":(\d+)(?::(\d+))?(?= |$)", line.partition("//")[2])
                site = tuple((int(row), int(column or 0)) for row, column in places)
            elif line.startswith("$L__BB") or re.search(r"\bbra\b", line):
                block += 1
            elif parts := _STATEMENT.match(line):
                sources = re.findall(r"{[^}]*}|[^,\s]+", parts[3])
                instructions.append(each := _Instruction(parts[1], sources, site, block, number))
                for register in () if "[" in parts[2] else _REGISTER.findall(parts[2]):
                    self._makers[register].append(each)
                for register in _REGISTER.findall(parts[3]):
                    self._users[register].append(each)
        return instructions

    def _origin(self, operand: str) -> tuple[str, _Instruction | None]:
        """The operand before any moves and negations, and the one instruction that makes it."""
        seen = set()
        while len(makers := self._makers.get(operand, [])) == 1 and operand not in seen:
            seen.add(operand)
            if not _PASSES_ON.match(makers[0].name):
                return operand, makers[0]
            operand = makers[0].sources[0].strip("{}").partition(",")[0]
        return operand, None

    def _products(self, instruction: _Instruction) -> list[tuple[str, _Instruction]]:
        origins = map(self._origin, instruction.sources)
        return [(x, by) for x, by in origins if by and _PRODUCT.match(by.name)]

    def _sum(self, instruction: _Instruction) -> Sum:
        products = self._products(instruction)
        if instruction.name.startswith("fma"):
            origins = [self._origin(each) for each in instruction.sources]
            if "bf16" in instruction.name and origins[1][0] in _ONES:
                return Sum("")  # Before Hopper, this is how bf16 is added.
            addend = origins[2][1]
            return Sum("llvm", addend.site if addend and addend.name.startswith("mul.") else None)
        if not products or not self._fuses or ".rn" in instruction.name:
            return Sum("")
        register, product = products[0]
        is_alone = len(products) == len(self._users[register]) == 1
        return Sum(
            "ptxas" if is_alone and product.block == instruction.block else "unsure", product.site
        )

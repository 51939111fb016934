"""Reads from a kernel's Triton GPU IR how its dots, reductions and scans are carried out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ._layouts import Layout, Order, flattened, layout_of, order_along
from ._sites import Site

_ALIAS = re.compile(r"^(#\w+) = (.*)$", re.M)
_OPERATION = re.compile(r'\s*(?:(%[^=]*?) = )?"?([a-z_]+\.[\w.]+)"?(.*)')
_LOCATION = re.compile(r" loc\((#loc\d*)\)$")
_BLOCK = re.compile(r"(?:tensor|memdesc)<((?:\d+x)+)(\w+), (#\w+\b(?!\.)|#ttg\.\w+<{.*?}>(?=>))?")
_VALUE = re.compile(r"%[\w.$-]+")
_MINUS_ONE = "-1.000000e+00"
_FAMILIES = {
    "ttng.warp_group_dot": "wgmma",
    "ttng.tc_gen5_mma": "tcgen05",
    "ttng.tc_gen5_mma_scaled": "tcgen05",
}
_BY_LAYOUT = {"nvidia_mma": "mma", "amd_mfma": "mfma", "amd_wmma": "wmma", "blocked": "fma"}
_DOTS = {*_FAMILIES, "tt.dot", "tt.dot_scaled"}


class Dot(NamedTuple):
    family: str  # Of instructions, such as "wgmma". "fma" uses no matrix unit.
    operand: str  # The type that it multiplies, which may be wider than the source's.
    k_width: int  # The adjacent values of k that a thread holds, or 0.


class _Operation(NamedTuple):
    name: str
    text: str
    site: Site


class GpuIr:
    def __init__(self, text: str) -> None:
        self._aliases = dict(_ALIAS.findall(text))
        self.dots: dict[Site, set[Dot]] = defaultdict(set)
        self.orders: dict[Site, set[Order | None]] = defaultdict(set)
        self.sums: set[Site] = set()  # Of floats.
        self.scalings: set[Site] = set()  # Multiplications and divisions that remain, but by -1.
        self._makers: dict[str, _Operation] = {}
        for results, operation in self._operations(text):
            self._makers[results] = operation
            if operation.name in _DOTS:
                self.dots[operation.site].add(self._dot(operation))
            elif operation.name in ("tt.reduce", "tt.scan"):
                self.orders[operation.site].add(self._order(operation))
            elif operation.name == "arith.addf":
                self.sums.add(operation.site)
            elif operation.name in ("arith.mulf", "arith.divf"):
                makers = map(self._makers.get, _VALUE.findall(operation.text))
                if not any(
                    x and x.name == "arith.constant" and _MINUS_ONE in x.text for x in makers
                ):
                    self.scalings.add(operation.site)

    def _site(self, alias: str) -> Site:
        text = self._aliases.get(alias, "")
        if at := re.search(r'":(\d+):(\d+)\)$', text):
            return ((int(at[1]), int(at[2])),)
        parts = re.findall(r"#loc\d*", text)
        sites = map(self._site, parts[:1] if text.startswith("loc(fused") else parts)
        return tuple(place for site in sites for place in site)

    def _operations(self, text: str) -> Iterator[tuple[str, _Operation]]:
        """A reduction's types and location follow its body, so its two lines are joined."""
        opened: list[str] = []
        for line in text.splitlines():
            if '"tt.reduce"' in line or '"tt.scan"' in line:
                opened.append(line)
                continue
            whole = opened.pop() + line if opened and line.lstrip().startswith("}) :") else line
            if (parts := _OPERATION.match(whole)) and (location := _LOCATION.search(whole)):
                yield parts[1], _Operation(parts[2], parts[3], self._site(location[1]))

    def _dot(self, operation: _Operation) -> Dot:
        blocks = _BLOCK.findall(operation.text)
        result = self._aliases.get(blocks[-1][2], blocks[-1][2])
        by_layout = (name for kind, name in _BY_LAYOUT.items() if f"ttg.{kind}<" in result)
        family = _FAMILIES.get(operation.name) or next(by_layout, "fma")
        width = re.search(r"kWidth = (\d+)", operation.text) if family == "mma" else None
        return Dot(family, blocks[0][1], int(width[1]) if width else 0)

    def _layouts(self, operation: _Operation) -> Iterator[tuple[Layout | None, list[int]]]:
        for lengths, _, layout in _BLOCK.findall(operation.text):
            shape = [int(length) for length in lengths.split("x")[:-1]]
            yield layout_of(layout, shape, self._aliases), shape

    def _order(self, operation: _Operation) -> Order | None:
        layout, _ = next(self._layouts(operation), (None, []))
        maker = self._makers.get(_VALUE.findall(operation.text)[0])
        if maker and maker.name == "tt.reshape" and "allow_reorder" in maker.text:
            source, shape = next(self._layouts(maker), (None, []))
            is_flat = source and layout and len(layout.lanes[0]) == 1
            layout = flattened(source, shape, layout) if source and layout and is_flat else None
        elif any(
            each.site == operation.site and "allow_reorder" in each.text
            for each in self._makers.values()
        ):
            return None  # The elements were moved after that reshape.
        axis = int(re.findall(r"axis = (\d+)", operation.text)[0])
        return layout and order_along(layout, axis)

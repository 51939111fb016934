"""A convolution as plain matrix products, for the analyses that take only those."""

from collections.abc import Iterator

import numpy as np

from . import _c
from ._arrays import Array, address
from ._gemm import Gemm
from ._plans import Plan
from ._units import Unit


def unfolded(
    choice: _c.OpChoice, args: _c.ConvolutionArgs, x: Array, threads: int | None
) -> Iterator[Gemm]:
    """Each product has operands and a result of its own, of a bounded size and of x's type."""
    unit = Unit._copy_of(choice.unit)
    index, pieces = 0, 1
    while index < pieces:
        piece = _c.Unfolded()
        _c.convolution_unfold(choice, args, index, piece)
        batch, m, n, k, plan = piece.batch, piece.m, piece.n, piece.k, Plan()
        shapes = (m, k), (k, n), (m, n), (m, 1)
        a, b, d, bias = (np.empty((batch, *shape), x.dtype) for shape in shapes)
        piece.a, piece.b, piece.bias = map(address, (a, b, bias))
        piece.plan = plan._as_parameter_
        _c.convolution_unfold(choice, args, index, piece)
        gemm = Gemm(unit, plan, a, b, d, threads=threads)
        if args.bias.format:
            setattr(gemm, "c" if plan["start"] == "c" else "bias", np.broadcast_to(bias, d.shape))
        yield gemm
        index, pieces = index + 1, piece.pieces

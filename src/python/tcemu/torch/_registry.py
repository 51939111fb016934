"""Which handler runs which of PyTorch's operators."""

import enum
import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch

from ._internals import HigherOrder, Overload, forms_of, name_of, out_names

aten = torch.ops.aten
FLOATING = (torch.float16, torch.bfloat16, torch.float32, torch.float64)

_Function = TypeVar("_Function", bound=Callable[..., Any])


# Going by the name also catches the operators of later releases, and of other libraries.
_PRODUCT = re.compile(
    r"(^|_)(q?(linear|conv)(\dd)?|convolution|\w*(?<!cum)mm|(add)?mv|v?dot|gemm|matmul|attention"
    r"|transformer|rnn|lstm|gru|matrix_exp|to_mkldnn)(_|$)"
)
_NO_PRODUCT = re.compile(r"upsample|prepack|unpack|reorder|_cell")


@functools.cache
def is_product(func: Overload | HigherOrder) -> bool:
    name = name_of(func)
    return bool(_PRODUCT.search(name) and not _NO_PRODUCT.search(name))


class _Answer(enum.Enum):
    NATIVE = enum.auto()


# What a handler returns where the CPU's own kernel gives the card's bytes.
NATIVE = _Answer.NATIVE


# The files of ops/ whose kernels a script may stand in for (_replay.py). Their handlers read
# settings only through a `switch`, read values only through PyTorch's operators, and write to an
# argument only in their last call of the library.
_REPEATABLE = """attention attention_backward batch_norm blas norm pointwise pointwise_activations
    pointwise_casts reduce softmax"""
REPEATABLE = frozenset(_REPEATABLE.split())


class Handler(NamedTuple):
    run: Callable[..., Any]  # Takes an Operation, and then the operator's arguments without `out`.
    name: str  # The operator's, in reports.
    any_dtype: bool = False  # Otherwise the first tensor must be of a FLOATING type.
    in_place: bool = False
    outs: tuple[str, ...] = ()  # The names of its out= arguments.
    is_product: bool = False
    repeats: bool = False
    only_if: Callable[..., bool] | None = None


KERNELS: dict[Overload, Handler] = {}
COMPOSITES: dict[Overload, Handler] = {}
SPLIT: set[Overload] = set()
REWRITTEN: dict[Overload, Callable[..., Any]] = {}


def implements(
    *overloads: Overload,
    name: str | None = None,
    any_dtype: bool = False,
    only_if: Callable[..., bool] | None = None,
) -> Callable[[_Function], _Function]:
    """Registers a kernel below autograd, for these overloads and their in-place and out= forms.

    It is given dense CPU tensors only, and unless it is a product, NVIDIA's cards only. It returns
    its result, or `op.out` once it has filled that, or NATIVE. If it returns NotImplemented, the
    operator runs natively and is listed in the verdict. `only_if` takes the positional arguments,
    and is a quicker way to answer NATIVE, for a frequent operator that seldom needs its handler.
    """

    def register(run: _Function) -> _Function:
        repeats = getattr(run, "func", run).__module__.rpartition(".")[2] in REPEATABLE
        for overload in overloads:
            for form in forms_of(overload):
                facts = name_of(form).endswith("_"), out_names(form), is_product(form), repeats
                KERNELS[form] = Handler(run, name or name_of(overload), any_dtype, *facts, only_if)
        return run

    return register


def splits(*overloads: Overload) -> None:
    """Registers operators whose kernel only calls other operators, the same ones on a card."""
    SPLIT.update(form for overload in overloads for form in forms_of(overload))


def rewrites(overload: Overload) -> Callable[[_Function], _Function]:
    """Registers an operator whose kernel only calls other operators, and others on a card.

    The function takes the Emulator and the arguments. The operators that it calls are emulated.
    """

    def register(run: _Function) -> _Function:
        REWRITTEN[overload] = run
        return run

    return register


def intercepts(*overloads: Overload, repeats: bool = False) -> Callable[[_Function], _Function]:
    """Registers a handler that takes a composite operator whole: after autocast, above autograd.

    It is given dense CPU tensors only, and the operators that it calls are emulated. If it returns
    NotImplemented, PyTorch splits the operator as usual. With `repeats`, a script may stand in for
    the whole where autograd has nothing to record. Autocast must have a rule for such an operator.
    """

    def register(run: _Function) -> _Function:
        COMPOSITES.update(
            {each: Handler(run, name_of(each), repeats=repeats) for each in overloads}
        )
        return run

    return register

"""Triton's interpreter, with the card's arithmetic. Each method is one operation of Triton's IR."""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arrays import Array
from . import _dots, _fusion, _libdevice
from . import _numbers as numbers
from ._internals import Handle, storage_type, tl
from ._launch import Launch
from ._memory_builder import MemoryBuilder
from ._numbers import BF16, F16, special
from ._values import (
    CONSTANT,
    PRODUCT,
    Product,
    handle_of,
    numpy_type,
    rearranged,
    signed,
    spread,
    unsigned,
    values,
)

_LOG2_E = np.float32(1.4426950408889634)
_Method = Callable[..., Any]


def _of_integers(function: Callable[..., Array], read: Callable[[Any], Array] = signed) -> _Method:
    def run(_: "Builder", *operands: Any) -> Any:
        result = function(*map(read, operands))
        if operands[0].data.dtype == bool and result.dtype != bool:
            result = (result & 1).astype(bool)
        return handle_of(result)

    return run


def _comparison(function: Callable[..., Array]) -> _Method:
    return lambda _, x, y: handle_of(function(values(x), values(y)))


def _quotient(x: Array, y: Array) -> Array:
    return (x - np.fmod(x, y)) // y  # type: ignore[no-any-return]


def _high_half(x: Array, y: Array) -> Array:
    wide = object if x.itemsize == 8 else np.uint64
    return (x.astype(wide) * y.astype(wide) >> 8 * x.itemsize).astype(x.dtype)  # type: ignore[no-any-return]


def _extreme(*, largest: bool, keeps_nans: bool) -> _Method:
    pick = functools.partial(numbers.extreme, largest=largest, keeps_nans=keeps_nans)
    return lambda self, x, y: _fusion.rounded(self.launch, pick(values(x), values(y)), x, y)


def _library(name: str) -> _Method:
    def run(self: "Builder", *operands: Any) -> Any:
        symbol = f"__nv_{name}" + "f" * (operands[0].dtype == tl.float32)
        return self.create_extern_elementwise("", "", symbol, operands, operands[0].dtype, True)

    return run


def _constant(kind: Any) -> _Method:
    """Triton makes an f16 or bf16 constant from an f32."""

    @functools.lru_cache(maxsize=1024)
    def integer(value: int) -> Any:
        return handle_of(np.array([value % 2**64], np.uint64).astype(kind), {CONSTANT: True})

    def make(_: "Builder", value: Any) -> Any:
        if np.dtype(kind).kind in "iub":
            known = integer(int(value))
            return Handle(known.data, known.dtype, known.attr)
        wide = np.array([value], np.float64 if kind is np.float64 else np.float32)
        return handle_of(wide.astype(kind), {CONSTANT: True})

    return make


class Builder(MemoryBuilder):
    def __init__(self, launch: Launch, backend: Any) -> None:
        super().__init__(launch)
        options = launch.compiled.options
        named = options._asdict() if hasattr(options, "_asdict") else vars(options)
        self.options = types.SimpleNamespace(**named)
        self.options.sanitize_overflow &= bool(self.options.debug)
        self.module_map = backend.get_module_map()

    get_int1 = _constant(np.bool_)
    get_int8 = get_uint8 = _constant(np.int8)
    get_int16 = get_uint16 = _constant(np.int16)
    get_int32 = get_uint32 = _constant(np.int32)
    get_int64 = get_uint64 = _constant(np.int64)
    get_fp16, get_bf16 = _constant(F16), _constant(BF16)
    get_fp32, get_fp64 = _constant(np.float32), _constant(np.float64)

    def get_null_value(self, dtype: Any) -> Any:
        return Handle(np.zeros(1, storage_type(dtype.scalar)), dtype.scalar, {CONSTANT: True})

    create_add, create_sub = _of_integers(np.add), _of_integers(np.subtract)
    create_mul, create_umulhi = _of_integers(np.multiply), _of_integers(_high_half, unsigned)
    create_sdiv, create_udiv = _of_integers(_quotient), _of_integers(np.floor_divide, unsigned)
    create_srem, create_urem = _of_integers(np.fmod), _of_integers(np.fmod, unsigned)
    create_shl = _of_integers(np.left_shift, unsigned)
    create_ashr, create_lshr = _of_integers(np.right_shift), _of_integers(np.right_shift, unsigned)
    create_minsi, create_minui = _of_integers(np.minimum), _of_integers(np.minimum, unsigned)
    create_maxsi, create_maxui = _of_integers(np.maximum), _of_integers(np.maximum, unsigned)
    create_icmpEQ, create_icmpNE = _of_integers(np.equal), _of_integers(np.not_equal)
    create_icmpSLT, create_icmpULT = _of_integers(np.less), _of_integers(np.less, unsigned)
    create_icmpSGT, create_icmpUGT = _of_integers(np.greater), _of_integers(np.greater, unsigned)
    create_icmpSLE, create_icmpSGE = _of_integers(np.less_equal), _of_integers(np.greater_equal)
    create_icmpULE = _of_integers(np.less_equal, unsigned)
    create_icmpUGE = _of_integers(np.greater_equal, unsigned)

    create_fcmpOEQ, create_fcmpUNE = _comparison(np.equal), _comparison(np.not_equal)
    create_fcmpOLT, create_fcmpOLE = _comparison(np.less), _comparison(np.less_equal)
    create_fcmpOGT, create_fcmpOGE = _comparison(np.greater), _comparison(np.greater_equal)
    create_minnumf = _extreme(largest=False, keeps_nans=False)
    create_maxnumf = _extreme(largest=True, keeps_nans=False)
    create_minimumf = _extreme(largest=False, keeps_nans=True)
    create_maximumf = _extreme(largest=True, keeps_nans=True)

    def create_clampf(self, x: Any, low: Any, high: Any, nans: Any) -> Any:
        if nans.name == "ALL":
            return self.create_minimumf(self.create_maximumf(x, low), high)
        return self.create_minnumf(self.create_maxnumf(x, low), high)

    def create_select(self, condition: Any, x: Any, y: Any) -> Any:
        result = Handle(np.where(condition.data, x.data, y.data), y.dtype)
        if (PRODUCT in x.attr or PRODUCT in y.attr) and self._is_dropped():
            # The compiler knew the condition, and an addition may fuse what is chosen.
            result.attr[PRODUCT] = Product(None, self.launch.site, self.launch.stretch)
        return result

    def _is_dropped(self) -> bool:
        return self.launch.site not in self.launch.compiled.ptx.sites

    def create_fadd(self, x: Any, y: Any) -> Any:
        folded = _dots.absorbed(self.launch, x, y)
        return _fusion.add(self.launch, x, y, self.launch.site) if folded is None else folded

    def create_fsub(self, x: Any, y: Any) -> Any:
        return _fusion.add(self.launch, x, y, self.launch.site, subtracts=True)

    def create_fneg(self, x: Any) -> Any:
        self.launch.relies_on_compiler()
        return _fusion.negated(self.launch, x)

    def create_fmul(self, x: Any, y: Any) -> Any:
        return _fusion.multiply(self.launch, x, y)

    def create_fdiv(self, x: Any, y: Any) -> Any:
        self.launch.relies_on_compiler()
        return _fusion.divide(self.launch, x, y)

    def create_precise_divf(self, x: Any, y: Any) -> Any:
        return _fusion.rounded(self.launch, values(x) / values(y), x, y)

    def create_precise_sqrt(self, x: Any) -> Any:
        return _fusion.rounded(self.launch, np.sqrt(values(x)), x)

    def create_fma(self, x: Any, y: Any, z: Any) -> Any:
        return _fusion.rounded(self.launch, numbers.fma(values(x), values(y), values(z)), x, y, z)

    def create_fabs(self, x: Any) -> Any:
        result = values(super().create_fabs(x))
        if numbers.has_other_nans(result):  # ptxas chooses between a mask and an addition.
            self.launch.doubt(_fusion.UNKNOWN_NAN)
        return self._converted(x, result)

    def create_frem(self, x: Any, y: Any) -> Any:
        self.launch.relies_on_compiler()
        if not self.options.enable_fp_fusion or (CONSTANT in x.attr and CONSTANT in y.attr):
            self.launch.doubt(_fusion.UNKNOWN_FUSION)
        return _fusion.rounded(self.launch, numbers.remainder(values(x), values(y)), x, y)

    def _approximate(self, result: Array, *operands: Any, **attr: Any) -> Any:
        self.launch.relies_on_compiler()
        if all(CONSTANT in x.attr for x in operands) and self._is_dropped():
            self.launch.doubt("the compiler works out a function of constants by itself")
        return handle_of(result, attr)

    def create_exp(self, x: Any) -> Any:
        if x.dtype != tl.float32:
            return _library("exp")(self, x)
        return self._approximate(special("exp2f")(x.data * _LOG2_E), x)

    def create_extern_elementwise(
        self, _library: str, _path: str, symbol: str, operands: Any, dtype: Any, _is_pure: bool
    ) -> Any:
        if symbol.startswith("__ocml_"):  # AMD's library
            symbol = "__nv_" + symbol.split("_")[3] + "f" * symbol.endswith("32")
        result = _libdevice.call(
            self.launch, symbol, list(map(values, operands)), numpy_type(dtype)
        )
        if result.dtype.kind != "f":
            return handle_of(result)
        ending = Product(None, self.launch.site, self.launch.stretch)
        return self._approximate(result, *operands, product=ending)

    create_exp2, create_log, create_log2 = map(_library, ("exp2", "log", "log2"))
    create_sin, create_cos, create_erf = map(_library, ("sin", "cos", "erf"))
    create_sqrt, create_rsqrt = map(_library, ("sqrt", "rsqrt"))
    create_floor, create_ceil = map(_library, ("floor", "ceil"))

    def create_approx_divf(self, x: Any, y: Any) -> Any:
        return self._approximate(special("__fdividef")(x.data, y.data), x, y)

    def create_inline_asm(
        self, text: str, constraints: str, operands: Any, dtypes: Any, _is_pure: bool, pack: int
    ) -> Any:
        args, kinds = list(map(values, operands)), list(map(numpy_type, dtypes))
        results = _libdevice.assemble(self.launch, text, constraints, args, kinds, pack)
        ending = Product(None, self.launch.site, self.launch.stretch)
        return types.SimpleNamespace(get_result=lambda i: handle_of(results[i], {PRODUCT: ending}))

    def _converted(self, x: Any, result: Array) -> Any:
        return handle_of(result, {CONSTANT: True} if CONSTANT in x.attr else None)

    def create_int_cast(self, x: Any, dtype: Any, is_signed: bool) -> Any:
        source = signed(x) if is_signed else unsigned(x)
        return self._converted(x, source.astype(numpy_type(dtype)))

    def create_si_to_fp(self, x: Any, dtype: Any) -> Any:
        return self._converted(x, numbers.from_integer(signed(x), numpy_type(dtype)))

    def create_ui_to_fp(self, x: Any, dtype: Any) -> Any:
        return self._converted(x, numbers.from_integer(unsigned(x), numpy_type(dtype)))

    def create_fp_to_si(self, x: Any, dtype: Any) -> Any:
        return self._converted(x, numbers.to_integer(values(x), numpy_type(dtype)))

    def create_fp_to_ui(self, x: Any, dtype: Any) -> Any:
        target = np.dtype(f"u{numpy_type(dtype).itemsize}")
        return self._converted(x, numbers.to_integer(values(x), target))

    def create_fp_to_fp(self, x: Any, dtype: Any, rounding: Any = None) -> Any:
        if "fp8e4b15" in (x.dtype.name, dtype.scalar.name):
            raise self.launch.unsupported("conversions of tl.float8e4b15")
        source, target = values(x), numpy_type(dtype)
        if numbers.has_nans(source):
            _fusion.note_nans(self.launch, x)
        how = "toward-zero" if rounding is not None and rounding.name == "RTZ" else "nearest-even"
        return self._converted(x, numbers.to_float(source, target, how))

    create_fp_ext = create_fp_trunc = create_fp_to_fp

    def create_bitcast(self, x: Any, dtype: Any) -> Any:
        if dtype.scalar.is_ptr():
            return Handle(x.data, dtype.scalar)
        return Handle(x.data.view(storage_type(dtype.scalar)), dtype.scalar)

    create_ptr_to_int = create_bitcast

    def create_splat(self, dtype: Any, x: Any) -> Any:
        return self.create_broadcast(x, dtype.shape)

    def create_broadcast(self, x: Any, shape: Any) -> Any:
        return rearranged(x, lambda data: spread(data, shape))

    def create_expand_dims(self, x: Any, axis: int) -> Any:
        return rearranged(x, lambda data: data[(slice(None),) * axis + (None,)])

    def create_trans(self, x: Any, order: Any) -> Any:
        return rearranged(x, lambda data: data.transpose(order))

    def create_unsplat(self, x: Any) -> Any:
        return rearranged(x, lambda data: data.reshape(1))

    def create_reshape(self, x: Any, shape: Any, may_reorder: bool) -> Any:
        if may_reorder:
            self.launch.doubt("the compiler may reorder a block's elements")
        return rearranged(x, lambda data: data.reshape(shape))

    def create_cat(self, x: Any, y: Any) -> Any:
        self.launch.doubt("the compiler may reorder a block's elements")
        return super().create_cat(x, y)

    def create_histogram(self, x: Any, bins: int, mask: Any) -> Any:
        counted = (unsigned(x) < bins) & (True if mask is None else mask.data)
        if (unsigned(x) >= bins).any():
            self.launch.doubt("tl.histogram is given values outside its bins")
        return handle_of(np.bincount(x.data[counted], minlength=bins).astype(np.int32))

    def create_dot(self, a: Any, b: Any, c: Any, precision: Any, limit: int) -> Any:
        return _dots.dot(self.launch, values(a), values(b), c, precision.name, limit)

    def create_dot_scaled(
        self, a: Any, a_scales: Any, a_form: Any, b: Any, b_scales: Any, b_form: Any, *rest: Any
    ) -> Any:
        _, a_packs_k, b_packs_k, c = rest
        self.launch.relies_on_compiler()
        wide = F16 if "FP16" in (a_form.name, b_form.name) else BF16
        left = _dots.unscaled(a, a_scales, a_form.name, -1, a_packs_k, wide)
        right = _dots.unscaled(b, b_scales, b_form.name, -2, b_packs_k, wide)
        return _dots.dot(self.launch, left, right, c, "", 0)

    def create_print(self, prefix: str, in_hex: bool, blocks: Any, are_signed: Any) -> None:
        shown = [
            types.SimpleNamespace(
                data=values(x)
                if not in_hex and (has_sign or x.dtype.is_floating())
                else unsigned(x)
            )
            for x, has_sign in zip(blocks, are_signed, strict=True)
        ]
        super().create_print(prefix, in_hex, shown or [types.SimpleNamespace(data="")], are_signed)

    def create_assert(self, condition: Any, message: str) -> None:
        if not condition.data.all():
            raise RuntimeError(f"{self.launch.where()}: device-side assert triggered: {message}")

    def create_assume(self, condition: Any) -> None:
        if not condition.data.all():
            self.launch.doubt("a tl.assume is false")

    def create_barrier(self) -> None:
        """Programs run one after another."""

    create_grid_dependency_wait = create_grid_dependency_launch_dependents = create_barrier

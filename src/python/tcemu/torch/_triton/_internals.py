"""Everything that is imported from Triton, and all that differs between its releases.

Builder, Semantic and Walker are subclasses of Triton's, so their methods have Triton's names too.
"""

import contextlib
import functools
import hashlib
import subprocess
import tempfile
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import compiler as cuda_compiler
from triton.compiler import code_generator, compiler
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.errors import TritonError
from triton.language.semantic import TritonSemantic
from triton.runtime import autotuner, interpreter, jit
from triton.runtime.cache import get_cache_manager
from triton.runtime.driver import DriverConfig
from triton.runtime.errors import OutOfResources, PTXASError
from triton.testing import do_bench
from triton.tools.tensor_descriptor import TensorDescriptor

from .._internals import attribute_set

__all__ = [
    "CompilationError",
    "GPUTarget",
    "OutOfResources",
    "TritonError",
    "TritonSemantic",
    "do_bench",
    "knobs",
    "tl",
]

RELEASE = tuple(map(int, triton.__version__.split(".")[:2]))
# The one that PyTorch 2.11 brings, and that a card has confirmed.
RECORDED_RELEASE = 3, 6
if RELEASE < RECORDED_RELEASE:
    raise ImportError(f"Triton {triton.__version__} is too old")
RETURNS_CONSTANTS = hasattr(code_generator.CodeGenerator, "handle_returns")

Handle = interpreter.TensorHandle
InterpreterBuilder = interpreter.InterpreterBuilder
InterpretedFunction = interpreter.InterpretedFunction
JITFunction = jit.JITFunction
CodeGenerator = code_generator.CodeGenerator
BoundJITMethod = code_generator.BoundJITMethod
make_backend = compiler.make_backend
unwrapped = tl.core._unwrap_if_constexpr
is_value = code_generator._is_triton_value
map_tuple = code_generator._apply_to_tuple_values
WRAPPERS = jit.TensorWrapper, TensorDescriptor
# With these, the autotuner passes over a configuration.
UNFIT = OutOfResources, CompileTimeAssertionFailure, PTXASError

# Each is an owner and the name of one of its attributes.
ACTIVE_DRIVER = DriverConfig, "active"
COMPILED_KERNELS = JITFunction, "device_caches"
LAUNCH = JITFunction, "run"
INTERPRET = InterpretedFunction, "run"
TUNE = autotuner.Autotuner, "run"
TIME = autotuner.Autotuner, "_bench"
SOURCE_HASH = compiler.ASTSource, "hash"
VISIT = CodeGenerator, "visit"
GLOBAL_NAMES = JITFunction, "get_capture_scope"
NOTE_DEPENDENCY = jit.DependenciesFinder, "record_reference"
LOAD = compiler.CompiledKernel, "_init_handles"


def as_jit(value: Any) -> Any:
    """What @triton.jit would have made without TRITON_INTERPRET=1. Anything else stays as it is."""
    if not issubclass(type(value), InterpretedFunction):
        return value
    if "tcemu_twin" not in vars(value):
        value.tcemu_twin = JITFunction(value.fn, **value.kwargs)
        value.tcemu_twin.pre_run_hooks = value.pre_run_hooks
    return value.tcemu_twin


def as_compiled(value: Any) -> Any:
    """The same for what an expression gives, which may be a method such as `x.sum`."""
    if type(value) is types.MethodType and value.__func__.__name__ == "wrapper":
        forwards_to = enclosed(value.__func__).get("fn")
        if isinstance(forwards_to, InterpretedFunction):
            return BoundJITMethod(value.__self__, as_jit(forwards_to))
    return as_jit(value)


def as_constant(value: Any) -> Any:
    """An argument as the function sees it."""
    if isinstance(value, tl.tuple) or (RETURNS_CONSTANTS and isinstance(value, tuple)):
        return map_tuple(value, as_constant)
    return value if is_value(value) else tl.constexpr(as_jit(value))


def unwrapped_tensor(value: Any) -> Any:
    """A descriptor holds a tensor, and so does what triton.reinterpret gives."""
    return unwrapped_tensor(value.base) if isinstance(value, WRAPPERS) else value


def enclosed(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}


def left_by_the_interpreter() -> Iterator[tuple[Any, str, Any]]:
    """Triton's interpreter leaves its stand-ins in the language. These are the originals."""
    for name, member in list(vars(tl.core).items()):
        made_by = getattr(getattr(member, "func", member), "__module__", None)
        if made_by == interpreter.__name__ or member is print:
            original = (getattr(member, "__kwdefaults__", None) or {}).get("member")
            yield tl.core, name, original or getattr(tl, name)


def library_ptx(symbol: str, types: list[str], arch: int, options: dict[str, Any]) -> str:
    """That of a kernel `f` that stores one call's result. `types` end with the result's."""
    *inputs, result = types
    names = [f"%x{i}" for i in range(len(inputs))]
    parameters = ", ".join(map(": ".join, zip(names, inputs, strict=True)))
    text = f"""module {{ tt.func public @f({parameters}, %out: !tt.ptr<{result}>) {{
        %y = tt.extern_elementwise {", ".join(names)}
            {{libname = "", libpath = "", pure = true, symbol = "{symbol}"}}
            : ({", ".join(inputs)}) -> {result}
        tt.store %out, %y : !tt.ptr<{result}>
        tt.return }} }}"""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "f.ttir")).write_text(text)
        compiled = triton.compile(
            str(path), GPUTarget("cuda", arch, 32), {"num_warps": 1, **options}
        )
    return str(compiled.asm["ptx"])


def assemble(ptx: str, arch: int) -> str:
    """The card's own code for this PTX, as text. Triton's cache keeps it."""
    ptxas, name = cuda_compiler.get_ptxas(arch), cuda_compiler.sm_arch_from_capability(arch)
    cache = get_cache_manager(hashlib.sha256(f"tcemu {ptxas.version} {ptx}".encode()).hexdigest())
    if not (path := cache.get_file("kernel.sass")):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.ptx").write_text(ptx)
            run = functools.partial(subprocess.run, cwd=folder, check=True, capture_output=True)
            run([ptxas.path, "-lineinfo", f"--gpu-name={name}", "in.ptx", "-o", "out"])
            path = cache.put(
                run([knobs.nvidia.nvdisasm.path, "-c", "-g", "out"]).stdout, "kernel.sass"
            )
    return Path(path).read_text(errors="replace")


def method_name(operator: str | tuple[str, ...], *, reflected: bool) -> str:
    """Of the method that the front end calls for a binary operator."""
    if isinstance(operator, tuple):
        return operator[reflected]
    return operator.replace("__", "__r", 1) if reflected else operator


def first_line(function: Any) -> int:
    """That of the `def`, after any decorators."""
    lines = enumerate(function.raw_src, function.starting_line_number)
    return int(next(number for number, line in lines if line.lstrip().startswith("def ")))


def signature_of(function: Any, target: Any, args: Any, kwargs: Any) -> tuple[Any, ...]:
    """Of a launch that is not compiled: its arguments by name, their types, and its options."""
    backend = make_backend(target)
    bind = jit.create_function_from_signature(function.signature, function.params, backend)
    named, kinds, _ = bind(*args, **kwargs)
    return named, [kind[0] for kind in kinds], backend.parse_options(kwargs)


def type_named(name: str) -> Any:
    return tl.str_to_ty(name, None)


def host_descriptor(given: Any, semantic: Any, pointer: Callable[[Any, str], Any]) -> Any:
    """A TensorDescriptor that the program made, as a kernel sees it."""
    base = pointer(given.base, jit.mangle_type(given.base))
    made = semantic.make_tensor_descriptor(
        base, list(given.shape), list(given.strides), list(given.block_shape), given.padding
    )
    made.handle.round_f32_to_tf32 = getattr(given, "round_f32_to_tf32", False)
    return made


def configurations(tuner: Any, args: Any, kwargs: Any) -> list[Any]:
    """Those that the autotuner would time."""
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    return list(tuner.prune_configs(kwargs))


@contextlib.contextmanager
def remembering_in(choices: dict[Any, Any], tuner: Any) -> Iterator[None]:
    with attribute_set(tuner, "cache", choices), attribute_set(tuner, "cache_results", False):
        yield


def fits(tuner: Any, config: Any, args: Any, kwargs: Any) -> bool:
    """Whether the kernel compiles in this configuration, and the card has room for it."""
    settings = {**kwargs, **config.all_kwargs(), "warmup": True}
    if config.pre_hook:
        config.pre_hook({**tuner.nargs, **settings})
    try:
        if kernel := tuner.fn.run(*args, **settings):
            kernel._init_handles()
    except UNFIT:
        return False
    return True


def compiles(function: Any, args: Any, kwargs: Any) -> bool:
    try:
        function.run(*args, grid=None, warmup=True, **kwargs)
    except UNFIT:
        raise
    except (CompilationError, RuntimeError):
        function.hash = None  # The search for its dependencies may have stopped half way.
        return False
    return True


_storage_types: dict[str, Any] = {}


def storage_type(dtype: Any) -> Any:
    """NumPy's type for the interpreter's data. bf16 and FP8 are kept as unsigned integers."""
    if dtype.name not in _storage_types:
        _storage_types[dtype.name] = interpreter._get_np_dtype(dtype)
    return _storage_types[dtype.name]


def is_loaded(kernel: Any) -> bool:
    return kernel._run is not None


def set_launcher(kernel: Any, launcher: Callable[..., None], registers: int, threads: int) -> None:
    kernel._run, kernel.n_regs, kernel.n_spills, kernel.n_max_threads = (
        launcher,
        registers,
        0,
        threads,
    )


def is_emulated(kernel: Any) -> bool:
    return type(kernel._run).__module__.startswith("tcemu")

"""Tells from a script's error that it needed compiled CUDA code, and which."""

import re
import traceback

_LIBRARIES = (
    "cuda|cudart|cublas|cublasLt|cudnn|cufft|curand|cusparse|nvrtc|nccl|torch_cuda|c10_cuda"
)
_CUDA_LIBRARY = re.compile(rf"lib({_LIBRARIES})\.so|undefined symbol: \S*cuda", re.I)
# What an extension's own check says of a tensor that to C++ is the CPU's.
_WANTS_CUDA = re.compile(r"must be (a |on )?CUDA|is_cuda\(\)|not compiled with (GPU|CUDA)", re.I)
_OTHER_RUNTIMES = "cupy", "cupy_backends", "pycuda", "numba.cuda", "cuda", "tensorrt", "pynvml"


def what_cannot_run(error: BaseException) -> str | None:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in frames:
        module, names = frame.f_globals.get("__name__", ""), frame.f_locals
        if module == "torch.utils.cpp_extension" and "cuda" in str(error).lower():
            return f"the extension {names.get('name', 'that was being built')}"
        if runtime := next((x for x in _OTHER_RUNTIMES if f"{module}.".startswith(f"{x}.")), None):
            return f"the package {runtime}"
    if isinstance(error, (ImportError, OSError)) and _CUDA_LIBRARY.search(str(error)):
        name = getattr(error, "name", None) or (frames and frames[-1].f_globals.get("__name__"))
        return f"the extension {name}"
    if isinstance(error, RuntimeError) and _WANTS_CUDA.search(str(error)) and frames:
        line = traceback.extract_tb(error.__traceback__)[-1].line
        return f"the function that `{line}` calls"
    cause = error.__cause__ or error.__context__
    return None if cause is None else what_cannot_run(cause)

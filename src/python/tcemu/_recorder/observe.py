"""Asks the card what it would launch for a PyTorch call, without running it.

The call goes through PyTorch while its stream is being captured. The captured graph names the
kernels, and cuBLASLt's log gives the split.
"""

from __future__ import annotations

import ctypes
import functools
import math
import os
import re
from collections.abc import Callable
from typing import Any

import torch

from ._internals import demangle
from .calls import DTYPES, Call, Operands, run
from .kernel_recipes import Kernel, Launch, summarize

RELAXED_CAPTURE = 2
KERNEL_NODE = 0
LOG_TRACE = 2
MAX_NODES = 64
OLDEST_DRIVER = (12, 3)  # It brought cuFuncGetName and cuKernelGetName.


class KernelNode(ctypes.Structure):
    """CUDA_KERNEL_NODE_PARAMS_v2."""

    _fields_ = (
        ("function", ctypes.c_void_p),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("parameters", ctypes.c_void_p),
        ("extra", ctypes.c_void_p),
        ("kernel", ctypes.c_void_p),
        ("context", ctypes.c_void_p),
    )


@functools.cache
def readable(symbol: bytes) -> str:
    return demangle(symbol.decode())


class Observer:
    """One to a process: it takes over the current stream and cuBLASLt's log."""

    def __init__(self, arena_bytes: int) -> None:
        stream = torch.cuda.Stream()
        torch.cuda.set_stream(stream)
        self.stream = ctypes.c_void_p(stream.cuda_stream)
        self.driver = ctypes.CDLL("libcuda.so.1")
        arena = torch.empty(arena_bytes, dtype=torch.uint8, device="cuda")
        self.arena = {dtype: arena.view(dtype) for dtype in DTYPES.values()}
        # Handles and workspaces must exist before the first capture.
        square = torch.zeros(64, 64, dtype=torch.float16, device="cuda")
        torch.addmm(square[0], square, square @ square)
        torch.cuda.synchronize()

        self.library = ctypes.CDLL(f"libcublasLt.so.{str(torch.version.cuda).split('.')[0]}")
        self.library.cublasLtGetVersion.restype = ctypes.c_size_t
        self.log: list[bytes] = []
        listener = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p)
        self.listener = listener(lambda _level, _function, message: self.log.append(message))
        self.library.cublasLtLoggerOpenFile(os.devnull.encode())
        self.library.cublasLtLoggerSetCallback(self.listener)
        self.library.cublasLtLoggerSetMask(LOG_TRACE)

    def library_version(self) -> str:
        version = self.library.cublasLtGetVersion()
        return f"{version // 10000}.{version // 100 % 100}.{version % 100}"

    def _driver(self, function: str, *arguments: Any) -> None:
        if status := getattr(self.driver, function)(*arguments):
            raise OSError(f"{function} failed with CUDA error {status}")

    def _kernel(self, node: ctypes.c_void_p, batch: int) -> Kernel:
        found, name = KernelNode(), ctypes.c_char_p()
        self._driver("cuGraphKernelNodeGetParams_v2", node, ctypes.byref(found))
        if found.function:
            self._driver("cuFuncGetName", ctypes.byref(name), ctypes.c_void_p(found.function))
        else:
            self._driver("cuKernelGetName", ctypes.byref(name), ctypes.c_void_p(found.kernel))
        return Kernel(
            readable(name.value or b""), tuple(found.block), max(found.grid[2] // batch, 1)
        )

    def _kernels(self, graph: ctypes.c_void_p, batch: int) -> tuple[Kernel, ...]:
        nodes, count = (ctypes.c_void_p * MAX_NODES)(), ctypes.c_size_t(MAX_NODES)
        self._driver("cuGraphGetNodes", graph, nodes, ctypes.byref(count))
        kernels, kind = [], ctypes.c_int()
        for node in map(ctypes.c_void_p, nodes[: count.value]):
            self._driver("cuGraphNodeGetType", node, ctypes.byref(kind))
            if kind.value == KERNEL_NODE:
                kernels.append(self._kernel(node, batch))
        return tuple(kernels)

    def logged_algorithm(self) -> str:
        found = re.search(rb"algo=\[([^\]]*)\]", b" ".join(self.log))
        return found[1].decode() if found else ""

    def capture(self, work: Callable[[], object], batch: int) -> Launch:
        self.log.clear()
        graph = ctypes.c_void_p()
        self._driver("cuStreamBeginCapture_v2", self.stream, RELAXED_CAPTURE)
        try:
            work()
        finally:
            self._driver("cuStreamEndCapture", self.stream, ctypes.byref(graph))
        kernels = self._kernels(graph, batch)
        self._driver("cuGraphDestroy", graph)
        return summarize(self.logged_algorithm(), kernels)

    def _view(self, dtype: torch.dtype, shape: tuple[int, ...], layout: str = "n") -> torch.Tensor:
        if layout == "t":
            return self._view(dtype, (*shape[:-2], shape[-1], shape[-2])).mT
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return self.arena[dtype].as_strided(shape, strides)

    def observe(self, call: Call) -> Launch:
        """Nothing runs, so every operand is a view of the same memory."""
        dtype = DTYPES[call.format]
        x = Operands(
            self._view(dtype, (*call.lead, call.m, call.k), call.layout[0]),
            self._view(dtype, (*call.lead, call.k, call.n), call.layout[1]),
        )
        shape = (call.m,) if call.mode == "mv" else (*call.lead, call.m, call.n)
        out = self._view(call.out_dtype, shape)
        if call.has_bias:
            x.addend = torch.empty(call.n, dtype=call.out_dtype, device="cuda")
        elif call.mode == "add":
            x.addend = out
        if call.is_scaled:
            shape_x, shape_w = call.scale_shapes()
            x.scale_a = self._view(torch.float32, shape_x, "t" if "128" in call.scales else "n")
            x.scale_b = self._view(
                torch.float32, shape_w, "t" if call.scales == "1x128" else "n"
            ).t()
        return self.capture(lambda: run(call, x, out), call.batch)

"""Learns what the card would launch from cuBLASLt's heuristic, far faster than by capturing calls.

The heuristic gives an algorithm's numbers. One captured call for each algorithm names its kernels.
"""

from __future__ import annotations

import ctypes
import dataclasses
import subprocess
from pathlib import Path

import numpy as np
import torch

from tcemu._recorder.calls import Call
from tcemu._recorder.kernel_recipes import Launch, stream_tiling
from tcemu._recorder.observe import LOG_TRACE, Observer

# cudaDataType and cublasComputeType_t
TYPES = {"f32": (0, 68), "tf32": (0, 77), "f16": (2, 68), "bf16": (14, 68)}
# PyTorch's defaults on Hopper, for calls without a bias and with one.
WORKSPACE_BYTES = 32 << 20, 1 << 20
ALGORITHM, SPLITS, REDUCTION, ATTRIBUTES = 0, 2, 3, 9
SMALL_N, GEMV, NVJET = 11, 13, 66


def compile_asker(folder: Path) -> Path:
    """Its cuBLASLt is the one that PyTorch has loaded."""
    wheels = Path(torch.__file__).parents[1] / "nvidia"
    (library,) = wheels.glob("*/lib/libcublasLt.so.*")
    source, output = Path(__file__).with_suffix(".cu"), folder / "heuristic.so"
    options = f"-O2 -shared -Xcompiler -fPIC -cudart none -l:{library.name}".split()
    folders = f"-I{library.parents[1] / 'include'}", f"-L{library.parent}"
    subprocess.run(["nvcc", source, *options, *folders, "-o", output], check=True)
    return output


def with_sizes(kind: Call, sizes: np.ndarray) -> Call:
    m, n, k, batch = map(int, sizes)
    return dataclasses.replace(kind, m=m, n=n, k=k, batch=batch)


def kernel_keys(sizes: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Equal for calls that get the same kernels. Two algorithms pick theirs by a size."""
    m, n, _, batch = sizes.T
    keys, algorithm = answers.copy(), answers[:, ALGORITHM]
    keys[:, SPLITS] = np.clip(keys[:, SPLITS], -1, 2)
    keys[np.ix_(algorithm == NVJET, [1, *range(REDUCTION + 1, ATTRIBUTES)])] = 0  # tiles
    variant = np.select([algorithm == SMALL_N, algorithm == GEMV], [m, np.frexp(n - 1)[1]])
    return np.column_stack([keys, variant, batch > 1]).astype(np.int32)


class Heuristic:
    def __init__(self, observer: Observer, asker: Path) -> None:
        self.observer = observer
        self.asker = asker
        self.named: dict[tuple[Call, bytes], Launch] = {}

    def _answers(self, kind: Call, sizes: np.ndarray) -> np.ndarray:
        transposed = (letter == "t" for letter in kind.layout)
        fields = *TYPES[kind.format], kind.has_bias, *transposed, WORKSPACE_BYTES[kind.has_bias]
        answers = np.zeros((len(sizes), ATTRIBUTES), np.int32)
        self.observer.library.cublasLtLoggerSetMask(0)
        status = ctypes.CDLL(str(self.asker)).ask(
            np.array(fields, np.int32).ctypes,
            np.ascontiguousarray(sizes, np.int32).ctypes,
            ctypes.c_int64(len(sizes)),
            answers.ctypes,
        )
        self.observer.library.cublasLtLoggerSetMask(LOG_TRACE)
        if status:
            raise OSError(f"cuBLASLt's heuristic failed with status {status}")
        return answers

    def _name(self, call: Call) -> Launch:
        """A stream-K algorithm runs a kernel of another name where it splits no block."""
        launch, algorithm = self.observer.observe(call), self.observer.logged_algorithm()
        if "numSplitsK=-1" not in algorithm:
            return launch
        kernel = launch.main.replace("segment_k_off", "segment_k_on")
        return dataclasses.replace(launch, kernels=(kernel,), tiling=stream_tiling(algorithm))

    def launches(self, kind: Call, sizes: np.ndarray) -> tuple[list[Launch], np.ndarray]:
        """Some launches, and for each row of m, n, k and batch, the index of its own."""
        m, n, k, _ = sizes.T
        # PyTorch lays out a single row or column in a way of its own, so those calls are captured.
        is_thin = (n == 1) | (k == 1) | ((m == 1) & (kind.layout[0] == "t"))
        found = [self.observer.observe(with_sizes(kind, row)) for row in sizes[is_thin]]
        indices = np.empty(len(sizes), np.int32)
        indices[is_thin] = range(len(found))

        asked = sizes[~is_thin]
        answers = self._answers(kind, asked)
        keys = kernel_keys(asked, answers)
        rows = np.column_stack([keys, answers[:, SPLITS]])
        whole_rows = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        _, firsts, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)
        indices[~is_thin] = len(found) + inverse
        for first in firsts:
            key = kind, keys[first].tobytes()
            if key not in self.named:
                self.named[key] = self._name(with_sizes(kind, asked[first]))
            splits = max(int(answers[first, SPLITS]), 1)
            found.append(dataclasses.replace(self.named[key], splits=splits))
        return found, indices

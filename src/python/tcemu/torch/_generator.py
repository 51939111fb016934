"""The virtual card's random generators: a seed, and an offset along its Philox stream."""

import contextlib
import contextvars
import ctypes
import operator
import secrets
import struct
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .. import _c
from ._internals import CpuGenerator, generator_address
from ._recording import unrepeatable

_STATE = struct.Struct("=QQ")
_FIRST_SEED = 67280421310721  # What a generator has until it is seeded: c10's default_rng_seed_val.
_WORDS = 4  # Philox makes four words at a time, and offsets count words.

# The dispatcher makes a new Python object for a generator, so each is known by its address.
_generators: "weakref.WeakValueDictionary[int, CardGenerator]" = weakref.WeakValueDictionary()
_default: "contextvars.ContextVar[CardGenerator | None]" = contextvars.ContextVar(
    "generator", default=None
)


class CardGenerator(CpuGenerator):
    """`torch.Generator("cuda")`. To C++ it is a CPU generator, for what is not modelled."""

    def __new__(cls, device: Any = "cuda") -> "CardGenerator":
        return super().__new__(cls, "cpu")  # type: ignore[call-arg]

    def __init__(self, device: Any = "cuda") -> None:
        self._device = torch.device(device)
        self._state = _c.Generator(seed=_FIRST_SEED)
        self._lock = threading.Lock()
        _generators[generator_address(self)] = self

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return self._device

    def manual_seed(self, seed: int) -> "CardGenerator":
        super().manual_seed(seed)  # It refuses what is no seed, and wraps a negative one.
        self._state.seed, self._state.offset = super().initial_seed(), 0
        return self

    def seed(self) -> int:
        return self.manual_seed(secrets.randbits(53)).initial_seed()

    def initial_seed(self) -> int:
        return int(self._state.seed)

    def get_offset(self) -> int:
        return int(self._state.offset)

    def set_offset(self, offset: int) -> "CardGenerator":
        if operator.index(offset) % _WORDS:
            raise RuntimeError("offset must be a multiple of 4")
        self._state.offset = offset
        return self

    def get_state(self) -> Tensor:
        state = _STATE.pack(self._state.seed, self._state.offset)
        return torch.tensor(list(state), dtype=torch.uint8, device="cpu")

    def set_state(self, _new_state: Tensor) -> "CardGenerator":
        if (
            not isinstance(_new_state, Tensor)
            or _new_state.dtype != torch.uint8
            or _new_state.device.type != "cpu"
        ):
            raise TypeError("RNG state must be a torch.ByteTensor")
        if _new_state.numel() not in (
            _STATE.size // 2,
            _STATE.size,
        ):  # A seed alone is a state too.
            raise RuntimeError("RNG state is wrong size")
        seed, offset = _STATE.unpack(bytes(_new_state.flatten().tolist()).ljust(_STATE.size, b"\0"))
        return self.manual_seed(seed).set_offset(offset)

    def clone_state(self) -> "CardGenerator":
        return CardGenerator(self._device).set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return CardGenerator, (self._device,), self.get_state()

    def __setstate__(self, state: Any) -> None:
        self.set_state(state)

    def take(self, words: int) -> tuple[int, int]:
        """The seed and offset for threads that each read so many words. The offset moves on."""
        with self._lock:
            offset = self._state.offset
            self._state.offset += -(-words // _WORDS) * _WORDS
        return self._state.seed, offset

    @contextlib.contextmanager
    def held(self) -> Iterator[dict[str, Any]]:
        """The argument by which one of the library's operators draws, and moves the offset."""
        with self._lock:
            yield {"generator": ctypes.pointer(self._state)}


@contextlib.contextmanager
def drawing_from(default: CardGenerator) -> Iterator[None]:
    """Marks operators as the virtual card's: those that name no generator draw from this one."""
    token = _default.set(default)
    try:
        yield
    finally:
        _default.reset(token)


def as_card_generator(generator: CpuGenerator) -> CardGenerator | None:
    """The card's generator that an operator's argument stands for, or None if it is the CPU's."""
    return _generators.get(generator_address(generator))


def card_generator(generator: CpuGenerator | None = None) -> CardGenerator | None:
    """What an operator with this argument draws from. None for CPU tensors."""
    unrepeatable()
    default = _default.get()
    if default is None or generator is None:
        return default
    if (found := as_card_generator(generator)) is None:
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    return found

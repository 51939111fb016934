"""Carries a run into work that goes on elsewhere or later: threads, tasks and generators."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from typing import Any

from ._internals import without_modes
from ._mode import current_block
from ._process import emulating, lifetime, opened, replaces
from ._products import Emulator
from ._scope import Block


@replaces(threading.Thread, "start")
def _start(original: Callable[..., None], thread: Any) -> None:
    """A thread may serve others for ever, so its share ends with the block."""
    if block := current_block():
        thread.run = opened(Block(block.emulator, block.ended))(thread.run)
    original(thread)


@replaces(ThreadPoolExecutor, "submit")
def _submit(original: Callable[..., Any], pool: Any, work: Any, /, *args: Any, **kw: Any) -> Any:
    block = current_block()
    if block is None:
        return original(pool, work, *args, **kw)
    # The task inherits the run. A worker started for it serves others too, so it must not.
    with without_modes():
        return original(pool, emulating(block.emulator)(work), *args, **kw)


def _give_to_pool(original: Callable[..., Any], pool: Any, func: Any, *args: Any, **kw: Any) -> Any:
    block = current_block()
    return original(pool, emulating(block.emulator)(func) if block else func, *args, **kw)


_POOL_METHODS = "apply_async map map_async starmap starmap_async imap imap_unordered"
for _name in _POOL_METHODS.split():
    replaces(ThreadPool, _name)(_give_to_pool)


@replaces(asyncio.BaseEventLoop, "create_task")
def _create_task(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    def create(emulator: Emulator) -> Any:
        with contextlib.ExitStack() as undo:
            undo.enter_context(emulating(emulator, for_task=True))
            task, own = original(*args, **kwargs), undo.pop_all()
        task.add_done_callback(lambda _: own.close())
        return task

    block = current_block()
    if block is None:
        return original(*args, **kwargs)
    return contextvars.copy_context().run(create, block.emulator)


def _coroutine(emulator: Emulator, function: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with emulating(emulator):
            return await function(*args, **kwargs)

    return wrapper


def _generator(emulator: Emulator, function: Callable[..., Any]) -> Callable[..., Any]:
    """Each step is a block, since another thread may take the next."""

    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        steps = function(*args, **kwargs)
        resume, value = steps.send, None
        with lifetime() as ended:
            while True:
                try:
                    with opened(Block(emulator, ended)):
                        value = resume(value)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, value = steps.send, (yield value)
                except BaseException as error:
                    resume, value = steps.throw, error

    return wrapper


def _async_generator(emulator: Emulator, function: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        steps = function(*args, **kwargs)
        resume, value = steps.asend, None
        with lifetime() as ended:
            while True:
                try:
                    with opened(Block(emulator, ended), for_task=True):
                        value = await resume(value)
                except StopAsyncIteration:
                    return
                try:
                    resume, value = steps.asend, (yield value)
                except BaseException as error:
                    resume, value = steps.athrow, error

    return wrapper


# How to know such a function, how to know its result, and how to wrap it.
_RESUMABLE = (
    (inspect.iscoroutinefunction, inspect.iscoroutine, _coroutine),
    (inspect.isgeneratorfunction, inspect.isgenerator, _generator),
    (inspect.isasyncgenfunction, inspect.isasyncgen, _async_generator),
)


def decorate(emulator: Emulator, function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of the same kind, all of whose work is emulated."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with emulating(emulator):
            result = function(*args, **kwargs)
        # Another decorator may have hidden the function's kind.
        for _, is_result, wrap in _RESUMABLE:
            if is_result(result):
                return wrap(emulator, lambda: result)()
        emulator.chooser.recipe.layers.check_patterns()
        return result

    wrappers = (wrap(emulator, function) for is_kind, _, wrap in _RESUMABLE if is_kind(function))
    return functools.wraps(function)(next(wrappers, wrapper))

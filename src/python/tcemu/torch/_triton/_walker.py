"""Runs a kernel's source. It is the compiler's front end, but takes each branch and loop itself.

So names, constants and types mean what they mean on a card, and Triton's language is not patched.
"""

import ast
import builtins
import contextlib
import copy
import functools
import inspect
import types
from typing import Any

from . import _internals
from ._internals import CodeGenerator, as_compiled, as_constant, is_value, tl, unwrapped
from ._sites import place_of

_NO_CONTEXT = contextlib.nullcontext()
_ABSENT = object()


class Diverges(Exception):
    """A function of scalars, run on many at once, has come to a branch on which they differ."""


class _Return(Exception):
    pass


class _Break(Exception):
    pass


class _Continue(Exception):
    pass


class _Prepare(ast.NodeTransformer):
    """Gives each node its place, and spells out what the compiler would at every visit."""

    def __init__(self, function: Any) -> None:
        self._first_line = _internals.first_line(function)
        self._file = function.fn.__code__.co_filename

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        old = copy.deepcopy(node.target)
        old.ctx = ast.Load()
        new = ast.copy_location(ast.BinOp(old, node.op, node.value), node)
        return self.generic_visit(ast.copy_location(ast.Assign([node.target], new), node))

    def generic_visit(self, node: ast.AST) -> ast.AST:
        vars(node).update(tcemu_place=place_of(node, self._first_line), tcemu_file=self._file)
        return super().generic_visit(node)

    visit_Constant = generic_visit


@functools.lru_cache(maxsize=1024)
def _prepared(function: Any, _source: str) -> Any:
    return _Prepare(function).visit(function.parse().body[0])


@functools.lru_cache(maxsize=4096)
def _hidden_parameters(function: Any) -> tuple[bool, bool]:
    names = inspect.signature(function).parameters
    return "_semantic" in names, "_generator" in names


class Walker(CodeGenerator):  # type: ignore[misc]
    """One call of one function."""

    is_gluon = visiting_arg_default_value = False
    name_loc_as_prefix = caller_context = None

    def __init__(self, semantic: Any, function: Any, scopes: dict[int, dict[str, Any]]) -> None:
        """`scopes` keeps each function's global names for the launch."""
        self.semantic, self.builder, self.launch = (
            semantic,
            semantic.builder,
            semantic.builder.launch,
        )
        self.jit_fn, self._scopes = function, scopes
        self.lscope: dict[str, Any] = {}
        self.local_defs: dict[str, Any] = {}
        self.pending_annotations: dict[str, Any] = {}
        if id(function) not in scopes:
            scopes[id(function)] = function.get_capture_scope()
        self.gscope = scopes[id(function)]

    def run(self, arguments: dict[str, Any]) -> Any:
        self.lscope.update(arguments)
        try:
            for statement in _prepared(self.jit_fn, self.jit_fn.src).body:
                self.visit(statement)
        except _Return as done:
            return done.args[0]
        return None

    def visit(self, node: Any) -> Any:
        if node is None:
            return None
        launch = self.launch
        outer = launch.node
        if getattr(node, "tcemu_place", None):
            launch.node = self.cur_node = node
        method: Any = getattr(self, "visit_" + type(node).__name__, self.generic_visit)
        result = method(node)
        launch.node = outer
        return result

    def dereference_name(self, name: str) -> Any:
        if (value := self.lscope.get(name, _ABSENT)) is not _ABSENT:
            return value
        if (value := self.gscope.get(name, _ABSENT)) is _ABSENT:
            # Only a kernel that Triton did not compile can use all of Python's own.
            is_pythons = name == "print" and not self.launch.compiled.exists
            known = (
                vars(builtins)
                if is_pythons or name not in self.builtin_namespace
                else self.builtin_namespace
            )
            if name not in known:
                raise NameError(f"{name} is not defined")
            return known[name]
        if isinstance(value, types.ModuleType):
            return self.builder.module_map.get(value.__name__, value)
        if library := self.builder.module_map.get(getattr(value, "__module__", None)):
            return getattr(library, value.__name__)
        return value

    def get_Attribute(self, owner: Any, name: str) -> Any:
        return as_compiled(super().get_Attribute(owner, name))

    def _name_loc_prefix(self, _name: str) -> Any:
        return _NO_CONTEXT

    def _maybe_set_loc_to_name(self, *_: Any) -> None:
        pass

    def call_Function(self, node: Any, function: Any, args: Any, kwargs: Any) -> Any:
        if function is tl.map_elementwise:
            return self.semantic.map_elements(self, *args, **kwargs)
        owner = getattr(function, "__self__", None)
        is_method = type(function) is types.MethodType and is_value(owner)
        if not (is_method or tl.core.is_builtin(function)):
            if function is print:
                args = [x.handle.data if isinstance(x, tl.tensor) else unwrapped(x) for x in args]
            result = super().call_Function(node, function, args, kwargs)
            return as_constant(result) if isinstance(result, (int, float, tl.dtype)) else result
        wants_semantic, wants_walker = _hidden_parameters(
            function.__func__ if is_method else function
        )
        if wants_semantic and not wants_walker:
            plain, args = (function.__func__, (owner, *args)) if is_method else (function, args)
            result = self.launch.compiled.tapes.call(self.semantic, plain, args, kwargs)
        else:
            hidden = {"_semantic": self.semantic, "_generator": self} if wants_walker else {}
            result = function(*args, **kwargs, **hidden)
        return tl.tuple(result) if isinstance(result, tuple) else result

    def _apply_binary_method(self, node: Any, operator: Any, left: Any, right: Any) -> Any:
        is_left = type(left) is tl.tensor
        if {type(left), type(right)} - {tl.constexpr} != {tl.tensor}:
            return super()._apply_binary_method(node, operator, left, right)
        method = getattr(tl.tensor, _internals.method_name(operator, reflected=not is_left))
        args = (left, right) if is_left else (right, left)
        return self.launch.compiled.tapes.call(self.semantic, method, args, {})

    def call_JitFunction(self, function: Any, args: Any, kwargs: Any, _context: Any = None) -> Any:
        function, launch = _internals.as_jit(unwrapped(function)), self.launch
        bound = function.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        node, calls = launch.node, launch.calls
        launch.calls = () if function.noinline else launch.site
        callee = Walker(self.semantic, function, self._scopes)
        result = callee.run({name: as_constant(x) for name, x in bound.arguments.items()})
        launch.node, launch.calls = node, calls
        return result

    def visit_Call(self, node: ast.Call) -> Any:
        is_static_print = getattr(node.func, "attr", getattr(node.func, "id", "")) == "static_print"
        return None if is_static_print and self.launch.compiled.exists else super().visit_Call(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is not None and self.visit(node.annotation) != tl.constexpr:
            return self.visit_Assign(node)
        self.lscope.pop(self.visit(node.target), None)  # A loop may have defined it already.
        return super().visit_AnnAssign(node)

    def _as_returned(self, value: Any) -> Any:
        if isinstance(value, tl.tuple):
            return _internals.map_tuple(value, self._as_returned)
        is_number = isinstance(unwrapped(value), (int, float))
        return self.semantic.to_tensor(value) if is_number else value

    def visit_Return(self, node: ast.Return) -> None:
        value = self.visit(node.value)
        raise _Return(value if _internals.RETURNS_CONSTANTS else self._as_returned(value))

    def visit_Break(self, _node: ast.Break) -> None:
        raise _Break

    def visit_Continue(self, _node: ast.Continue) -> None:
        raise _Continue

    def _holds(self, condition: Any) -> bool:
        if isinstance(condition, tl.condition):
            condition = condition.condition
        if not isinstance(condition, tl.tensor):
            return bool(unwrapped(condition))
        truth = self.semantic.cast(condition, tl.int1).handle.data
        if truth.size > 1 and truth.any() and not truth.all():
            raise Diverges("the truth of a block with more than one value is ambiguous")
        return bool(truth.flat[0])

    def visit_If(self, node: ast.If) -> None:
        self.visit_compound_statement(
            node.body if self._holds(self.visit(node.test)) else node.orelse
        )

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        condition = self.visit(node.test)
        value = self.visit(node.body if self._holds(condition) else node.orelse)
        return self._as_returned(value) if isinstance(condition, tl.tensor) else value

    def _goes_on(self, body: list[ast.stmt]) -> bool:
        """Runs one turn of a loop."""
        try:
            self.visit_compound_statement(body)
        except _Continue:
            pass
        except _Break:
            return False
        return True

    def _turns(self, node: Any) -> tuple[Any, bool]:
        """The values of a loop's variable, and whether the compiler unrolls it."""
        kind = self.visit(node.func) if isinstance(node, ast.Call) else None
        if kind not in (range, tl.range, tl.static_range):
            return map(as_constant, unwrapped(self.visit(node))), True
        args, kwargs = map(self.visit, node.args), dict(map(self.visit, node.keywords))
        limits = (tl.range if kind is range else kind)(*args, **kwargs)
        bounds = limits.start, limits.end, limits.step
        if kind is tl.static_range:
            return map(tl.constexpr, range(*map(unwrapped, bounds))), True
        scalars = list(map(self.semantic.to_tensor, bounds))
        dtype = functools.reduce(self.semantic.integer_promote_impl, (x.dtype for x in scalars))
        wide = (self.semantic.cast(x, tl.int64).handle.data.item() for x in scalars)
        make = getattr(self.builder, f"get_{dtype.name}")
        return (
            tl.tensor(_internals.Handle(make(i).data, dtype), dtype) for i in range(*wide)
        ), False

    def visit_For(self, node: ast.For) -> None:
        turns, is_unrolled = self._turns(node.iter)
        for value in turns:
            self.launch.stretch += not is_unrolled
            self.assignTarget(node.target, value)
            if not self._goes_on(node.body):
                break
        self.launch.stretch += not is_unrolled

    def _state(self) -> tuple[int, dict[str, Any]]:
        """Equal states mean that a loop cannot end. Other values than blocks go by identity."""

        def contents(x: Any) -> Any:
            is_block = type(x) is tl.tensor and type(x.handle) is _internals.Handle
            return x.handle.data.tobytes() if is_block else (id(x), x)

        return self.builder.memory.writes, {name: contents(x) for name, x in self.lscope.items()}

    def visit_While(self, node: ast.While) -> None:
        turn, state = 0, None
        while self._holds(self.visit(node.test)) and self._goes_on(node.body):
            self.launch.stretch += 1
            turn += 1
            if turn % 64 == 0 and state == (state := self._state()):
                raise self.launch.unsupported(
                    "a loop that waits for a later program, since they run one after another"
                )

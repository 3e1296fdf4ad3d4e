"""One CEL selector on one device, at a bounded cost. Slow to import, so imported on first use."""

import sys
from collections.abc import Iterator
from typing import Any

import celpy
from celpy import celtypes
from celpy.celparser import CELParseError
from celpy.evaluation import Activation, CELEvalError, CELSyntaxError, Evaluator, base_functions
from lark import Token, Tree
from semver import Version

from extender.devices.functions import FUNCTIONS, Opaque
from extender.devices.verdicts import Meter, Read, Unsupported, Verdict
from extender.objects.devices import Device, Value
from extender.translate.errors import show

_LONGEST = 10 * 1024  # the API server's limit
_MOST_ESCAPES = 16  # the lexer backtracks over each one in a string that it finds no end of
_STEPS_PER_DEVICE = 5000
_MACROS = frozenset({"has", "bind", "map", "filter", "all", "exists", "exists_one", "dyn"})
_CALLS = ("ident_arg", "member_dot_arg")
_WRAPPERS = frozenset(
    {"expr", "conditionalor", "conditionaland", "relation", "addition", "multiplication"}
    | {"unary", "member", "paren_expr"}
)
_MISSING = "no such key"
_FAULTS = (
    *(CELEvalError, CELSyntaxError, ArithmeticError, AttributeError, LookupError),
    *(RecursionError, TypeError, ValueError),
)

_limit = sys.getrecursionlimit()
_ENVIRONMENT = celpy.Environment()
sys.setrecursionlimit(_limit)  # the library raises it for the whole process


class CelProgram:
    """Raises `Unsupported` for an expression that it cannot evaluate as Kubernetes does."""

    def __init__(self, expression: str, meter: Meter) -> None:
        if len(expression) > _LONGEST or expression.count("\\") > _MOST_ESCAPES:
            raise Unsupported("its length or its number of escapes")
        meter.spend(len(expression))
        try:
            self._tree: Any = _ENVIRONMENT.compile(expression)
        except CELParseError as error:
            raise Unsupported(f"the syntax at column {error.column}") from None
        for node in self._tree.iter_subtrees():
            if node.data in _CALLS:
                name = next(str(child) for child in node.children if isinstance(child, Token))
                if not (name in FUNCTIONS or name in base_functions or name in _MACROS):
                    raise Unsupported(f"the function {show(name)}")

    def run(self, device: Device, meter: Meter) -> tuple[Verdict, frozenset[Read]]:
        """The verdict, and all that was read of the device to reach it."""
        run = _Run(meter)
        variable = _Map(run, "", device)
        activation = Activation(functions=FUNCTIONS)
        try:
            result = _Bounded(self._tree, activation, run, {"device": variable}).visit(self._tree)
        except _FAULTS:
            raise Unsupported("an operation in it") from None
        if isinstance(result, CELEvalError) and result.args[0] == _MISSING:
            return Verdict.FAILS, frozenset(run.reads)
        if not isinstance(result, bool | celtypes.BoolType):
            raise Unsupported("an operation in it")
        return Verdict.YES if result else Verdict.NO, frozenset(run.reads)


class _Run:
    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.steps = 0
        self.reads: set[Read] = set()

    def charge(self, value: object) -> None:
        """A step, and more for a large value, so that no expression can build a huge one."""
        steps = 1 + len(value) // 64 if isinstance(value, str | bytes) else 1
        self.steps += steps
        if self.steps > _STEPS_PER_DEVICE:
            raise Unsupported("its cost")
        self.meter.spend(steps)
        if isinstance(value, list):
            for item in value:
                self.charge(item)
        elif isinstance(value, dict):
            for item in dict.items(value):
                self.charge(list(item))


class _Map(celtypes.MapType):
    """`device`, one of its two maps, or a domain in one. It notes what is read of it."""

    def __init__(self, run: _Run, field: str, device: Device, domain: str | None = None) -> None:
        super().__init__()
        self._run, self._field, self._device, self._domain = run, field, device, domain

    def __getitem__(self, key: Any) -> Any:
        run, device = self._run, self._device
        if not isinstance(key, str):
            raise TypeError
        if not self._field:
            if key in ("attributes", "capacity"):
                return _Map(run, str(key), device)
            run.reads.add(("", ""))
            if key == "allowMultipleAllocations":
                return celtypes.BoolType(device.shareable)
            return {"driver": celtypes.StringType(device.driver)}[str(key)]
        if self._domain is None:
            return _Map(run, self._field, device, str(key))  # an unknown domain is an empty map
        name = f"{self._domain}/{key}"
        run.reads.add((self._field, name))
        return _convert(getattr(device, self._field)[name])

    def _keys(self) -> list[celtypes.StringType]:
        if not self._field:
            raise TypeError
        self._run.reads.add((self._field, ""))
        names = [name.partition("/") for name in getattr(self._device, self._field)]
        if self._domain is None:
            return [*map(celtypes.StringType, dict.fromkeys(domain for domain, _, _ in names))]
        return [celtypes.StringType(name) for domain, _, name in names if domain == self._domain]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())

    def __contains__(self, key: object) -> bool:
        return key in self._keys()

    def __eq__(self, other: object) -> bool:
        raise Unsupported("a comparison of whole maps")

    __ne__ = __eq__


def _convert(value: Value) -> Any:
    raw: Any = value.value
    match value.type:
        case "int":
            return celtypes.IntType(raw)
        case "bool":
            return celtypes.BoolType(raw)
        case "string":
            return celtypes.StringType(raw)
        case "version":
            return Opaque(Version.parse(raw))
        case "quantity":
            return Opaque(raw)
    raise Unsupported("the type of an attribute")


class _Bounded(Evaluator):
    """The library's evaluator with a step count, `cel.bind`, and errors that keep their cause."""

    def __init__(self, tree: Any, activation: Activation, run: _Run, names: dict[str, Any]) -> None:
        super().__init__(tree, activation)
        self._run, self._names = run, names

    def sub_evaluator(self, ast: Any) -> "_Bounded":
        return _Bounded(ast, self.activation, self._run, dict(self._names))

    def set_activation(self, values: Any) -> "_Bounded":
        self._names.update(values)
        return self

    def ident_value(self, name: str, root_scope: bool = False) -> Any:
        return self._names[name] if name in self._names else super().ident_value(name, root_scope)

    def visit_children(self, tree: Any) -> list[Any]:
        return [self.visit(child) if isinstance(child, Tree) else child for child in tree.children]

    def visit(self, tree: Any) -> Any:
        while tree.data in _WRAPPERS and len(tree.children) == 1:
            tree = tree.children[0]
        value = getattr(self, tree.data)(tree)
        self._run.charge(value)
        if isinstance(value, CELEvalError):
            # The library quotes one error in the next, which grows without bound.
            missing = str(value.args[0]).startswith((_MISSING, "no such member"))
            return CELEvalError(_MISSING if missing else "error")
        return value

    def conditionaland(self, tree: Any) -> Any:
        return self._logical(tree, decisive=False)

    def conditionalor(self, tree: Any) -> Any:
        return self._logical(tree, decisive=True)

    def _logical(self, tree: Any, *, decisive: bool) -> Any:
        """Stops at an operand that decides; else the result is the first one that is no bool."""
        undecided = []
        for child in tree.children:
            value = self.visit(child)
            if not isinstance(value, bool | celtypes.BoolType):
                undecided.append(value if isinstance(value, CELEvalError) else CELEvalError(""))
            elif bool(value) == decisive:
                return celtypes.BoolType(decisive)
        return undecided[0] if undecided else celtypes.BoolType(not decisive)

    def member_dot_arg(self, tree: Any) -> Any:
        if tree.children[1] != "bind":
            return super().member_dot_arg(tree)
        name, value, body = tree.children[2].children
        [identifier] = name.find_data("ident")
        inner = self.sub_evaluator(body)
        return inner.set_activation({str(identifier.children[0]): self.visit(value)}).visit(body)

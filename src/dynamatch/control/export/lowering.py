"""Rewrite the routines of a step for one controller, as functions of a single flat `state`.

Records and their arrays vanish from arguments and local names, each use becomes `state.NAME`, lengths become
numbers, and so what depends on an empty array is dropped. Array names must differ across records, and a
routine must get the same arrays from all its callers.
"""

import ast
import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

STATE = "state"


class Lowered:
    """The functions that `entry` needs, callees first, and what they refer to."""

    def __init__(self, entry: Callable[..., Any], controller: Any) -> None:
        self.arrays = {name: array for record in controller for name, array in record._asdict().items()}
        self.functions: dict[str, ast.FunctionDef] = {}
        self.constants: dict[str, float] = {}
        self.used: set[str] = set()
        self.written: set[str] = set()
        self.add(entry, [controller])

    def add(self, function: Callable[..., Any], arguments: list[Any]) -> ast.FunctionDef:
        """Lower a function, given the record or array in each argument, or None for a value at run time."""
        function = inspect.unwrap(function)
        if function.__name__ not in self.functions:
            tree = ast.parse(inspect.getsource(function)).body[0]
            assert isinstance(tree, ast.FunctionDef)
            pairs = zip(tree.args.args, arguments, strict=False)
            known = {parameter.arg: value for parameter, value in pairs if value is not None}
            kept = [parameter for parameter in tree.args.args if parameter.arg not in known]
            tree.args.args, tree.decorator_list = [ast.arg(STATE)] * bool(known) + kept, []
            _Rewriter(self, function.__globals__, known).generic_visit(tree)
            self.functions[tree.name] = ast.fix_missing_locations(tree)
        return self.functions[function.__name__]


class _Rewriter(ast.NodeTransformer):
    def __init__(self, lowered: Lowered, outside: dict[str, Any], known: dict[str, Any]) -> None:
        self.lowered, self.outside, self.known = lowered, outside, known

    def resolve(self, node: ast.AST) -> Any:
        """The record or array that an expression names, or None."""
        if isinstance(node, ast.Name):
            return self.known.get(node.id)
        if isinstance(node, ast.Attribute) and (record := self.resolve(node.value)) is not None:
            return getattr(record, node.attr)
        return None

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if (array := self.resolve(node.value)) is not None:
            name = next(name for name, each in self.lowered.arrays.items() if each is array)
            self.lowered.used.add(name)
            if isinstance(node.ctx, ast.Store):
                self.lowered.written.add(name)
            node.value = ast.Attribute(ast.Name(STATE, ast.Load()), name, ast.Load())
        node.slice = self.visit(node.slice)
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if isinstance(value := self.outside.get(node.id), int | float):
            self.lowered.constants[node.id] = value
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, values = ast.unparse(node.func), [self.resolve(argument) for argument in node.args]
        if name == "len" and isinstance(values[0], np.ndarray):
            return ast.Constant(len(values[0]))
        node.args = [self.visit(each) for each, value in zip(node.args, values, strict=True) if value is None]
        if name in self.outside:
            callee = self.lowered.add(self.outside[name], values)
            if callee.args.args[0].arg == STATE:
                node.args.insert(0, ast.Name(STATE, ast.Load()))
        return node

    def visit_For(self, node: ast.For) -> ast.AST | None:
        node.iter = self.visit(node.iter)
        if ast.unparse(node.iter) == "range(0)":
            return None
        node.body = self.block(node.body)
        return node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        node.test = self.visit(node.test)
        if isinstance(node.test, ast.Constant):
            return self.block(node.body if node.test.value else node.orelse)
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        """The statements, rewritten."""
        module = ast.Module(statements, [])
        self.generic_visit(module)
        return module.body

    def visit_Assign(self, node: ast.Assign) -> list[ast.Assign]:
        """One statement for each name, and none for another name for an array."""
        first, statements = node.targets[0], []
        if isinstance(first, ast.Tuple) and isinstance(node.value, ast.Tuple):
            pairs = [([target], value) for target, value in zip(first.elts, node.value.elts, strict=True)]
        else:
            pairs = [(node.targets, node.value)]
        assigned: set[str] = set()
        for targets, value in pairs:
            if assigned & {ast.unparse(part) for part in ast.walk(value)}:
                raise NotImplementedError(f"{ast.unparse(node)} depends on assigning all at once")
            assigned.update(map(ast.unparse, targets))
            if (found := self.resolve(value)) is not None:
                self.known[ast.unparse(targets[0])] = found
            else:
                statement = copy.copy(node)
                statement.targets, statement.value = [*map(self.visit, targets)], self.visit(value)
                statements.append(statement)
        return statements


def indices(node: ast.Subscript) -> list[ast.expr]:
    """The expressions between the brackets."""
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]

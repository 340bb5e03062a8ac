"""Lowered routines as Python on nested lists, which MicroPython also runs."""

import ast
import copy

from dynamatch.control.export.lowering import Lowered, indices


class _Plain(ast.NodeTransformer):
    def __init__(self, lowered: Lowered) -> None:
        self.functions = lowered.functions

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.name, node.returns = f"_do_{node.name}", None
        for parameter in node.args.args:
            parameter.annotation = None
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (name := ast.unparse(node.func)) in self.functions:
            node.func = ast.Name(f"_do_{name}")
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        renamed = {"np.sqrt": "sqrt", "math.isfinite": "isfinite", "math.inf": "INFINITY"}
        return ast.Name(renamed[text]) if (text := ast.unparse(node)) in renamed else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        element = node.value
        for index in indices(node):
            element = ast.Subscript(element, self.visit(index))
        return element


def python_source(lowered: Lowered) -> str:
    """The constants, and a function `_do_NAME` for each routine."""
    constants = "\n".join(f"{name} = {value!r}" for name, value in lowered.constants.items())
    trees = (_Plain(lowered).visit(copy.deepcopy(tree)) for tree in lowered.functions.values())
    return "\n\n\n".join([constants, *map(ast.unparse, trees)])

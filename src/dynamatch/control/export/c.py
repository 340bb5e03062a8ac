"""Lowered routines as C99 in single precision. Syntax that it does not know raises NotImplementedError."""

import ast
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from dynamatch.control.export.lowering import STATE, Lowered, indices

_OPERATORS: dict[Any, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "/", ast.Mod: "%"},
    **{ast.LShift: "<<", ast.BitOr: "|", ast.BitAnd: "&", ast.And: "&&", ast.Or: "||"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.USub: "-", ast.Not: "!"},
}
_TYPES = {"int": "int", "bool": "int", "float": "float", "Any": "float", "None": "void"}
_HELPERS = {"np.sqrt": "root", "abs": "abs"}  # The template has these, so that no library need be linked.


class _Code(NamedTuple):
    text: str
    type: str
    compound: bool = False  # Whether it needs brackets within another expression.

    @property
    def operand(self) -> str:
        return f"({self.text})" if self.compound else self.text

    def cast(self, wanted: str) -> "_Code":
        return self if wanted == self.type else _Code(f"({wanted}){self.operand}", wanted)

    @property
    def truth(self) -> "_Code":
        return _Code(f"{self.operand} != 0.0f", "int", True) if self.type == "float" else self


def c_source(lowered: Lowered, prefix: str, shapes: Mapping[str, tuple[int | str, ...]]) -> str:
    """A function `PREFIX_do_NAME` for each routine.

    `shapes` are those of the arrays that arrive as arguments. A length that is a name is an argument too.
    """
    functions = (_Function(lowered, prefix, shapes, tree).text() for tree in lowered.functions.values())
    return "\n\n".join(functions)


class _Function:
    def __init__(
        self,
        lowered: Lowered,
        prefix: str,
        shapes: Mapping[str, tuple[int | str, ...]],
        tree: ast.FunctionDef,
    ) -> None:
        self.lowered, self.prefix, self.shapes, self.tree = lowered, prefix, shapes, tree
        self.parameters = {each.arg: _type(each.annotation) for each in tree.args.args}
        self.locals: dict[str, str] = {}

    def text(self) -> str:
        body = list(self.block(self.tree.body[1:]))
        parameters = []
        for name, kind in self.parameters.items():
            if kind == "array":
                parameters += [f"const float *{name}", *(f"int {each}" for each in self.lengths(name))]
            else:
                parameters.append(f"{self.prefix}_state *{STATE}" if name == STATE else f"{kind} {name}")
        names = {
            kind: [name for name in self.locals if self.locals[name] == kind] for kind in ("int", "float")
        }
        declared = [f"    {kind} {', '.join(each)};" for kind, each in names.items() if each]
        summary = (ast.get_docstring(self.tree) or "").split("\n\n")[0]
        head = f"static inline {_type(self.tree.returns)} {self.prefix}_do_{self.tree.name}"
        return "\n".join([f"/* {summary} */", f"{head}({', '.join(parameters)})", "{", *declared, *body, "}"])

    def lengths(self, name: str) -> list[str]:
        return [length for length in self.shapes[name] if isinstance(length, str)]

    def block(self, statements: list[ast.stmt]) -> Iterator[str]:
        return (textwrap.indent(line, "    ") for each in statements for line in self.statement(each))

    def statement(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.Assign(targets, value):
                first = self.store(targets[0], "=", self.expression(value))
                return [first, *(self.store(each, "=", self.expression(targets[0])) for each in targets[1:])]
            case ast.AugAssign(target, operator, value):
                return [self.store(target, f"{_OPERATORS[type(operator)]}=", self.expression(value))]
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), arguments), body):
                self.locals[name], texts = "int", [self.expression(each).operand for each in arguments]
                start, stop, stride = ["0", *texts, "1"] if len(texts) == 1 else [*texts, "1"][:3]
                test = f"{name} {'>' if stride.startswith('-') else '<'} {stop}"
                onward = f"{name}++" if stride == "1" else f"{name} += {stride}"
                return [f"for ({name} = {start}; {test}; {onward}) {{", *self.block(body), "}"]
            case ast.While(test, body):
                return [f"while ({self.expression(test).truth.text}) {{", *self.block(body), "}"]
            case ast.If(test, body, otherwise):
                lines = [f"if ({self.expression(test).truth.text}) {{", *self.block(body)]
                return [*lines, *(["} else {", *self.block(otherwise)] if otherwise else []), "}"]
            case ast.Return(value) if value:
                return [f"return {self.expression(value).text};"]
            case ast.Expr(value):
                return [f"{self.expression(value).text};"]
            case ast.Break() | ast.Continue():
                return [f"{ast.unparse(node)};"]
        raise NotImplementedError(ast.unparse(node))

    def store(self, target: ast.expr, operator: str, value: _Code) -> str:
        if isinstance(target, ast.Name) and target.id not in self.parameters:
            self.locals.setdefault(target.id, value.type)
        place = self.expression(target)
        if (place.type, value.type) == ("int", "float"):
            raise NotImplementedError(f"{place.text} is first a whole number, and then a float")
        return f"{place.text} {operator} {value.cast(place.type).text};"

    def expression(self, node: ast.expr) -> _Code:
        match node:
            case ast.Constant(float(value)):
                return _Code(f"{value!r}f", "float")
            case ast.Constant(int(value)):
                return _Code(str(int(value)), "int")
            case ast.Name(name) if name in self.lowered.constants:
                code = self.expression(ast.Constant(self.lowered.constants[name]))
                return code._replace(text=f"{code.text} /* {name} */")
            case ast.Name(name):
                return _Code(name, (self.parameters | self.locals)[name])
            case ast.Attribute(ast.Name("math"), "inf"):
                return _Code("INFINITY", "float")
            case ast.Subscript():
                return self.element(node)
            case ast.Call():
                return self.call(node)
            case ast.UnaryOp(operator, operand):
                code = self.expression(operand)
                code = code.truth if isinstance(operator, ast.Not) else code
                return _Code(_OPERATORS[type(operator)] + code.operand, code.type)
            case ast.BinOp(left, operator, right):
                first, second = self.alike(left, right, floats=isinstance(operator, ast.Div))
                return _Code(
                    f"{first.operand} {_OPERATORS[type(operator)]} {second.operand}", first.type, True
                )
            case ast.BoolOp(operator, values):
                parts = (self.expression(value).truth.operand for value in values)
                return _Code(f" {_OPERATORS[type(operator)]} ".join(parts), "int", True)
            case ast.Compare(left, [operator], [right]):
                first, second = self.alike(left, right)
                return _Code(f"{first.operand} {_OPERATORS[type(operator)]} {second.operand}", "int", True)
            case ast.Compare(left, [operator, *operators], [middle, *rest]):
                halves = ast.Compare(left, [operator], [middle]), ast.Compare(middle, operators, rest)
                return self.expression(ast.BoolOp(ast.And(), [*halves]))
            case ast.IfExp(test, body, otherwise):
                condition, (first, second) = self.expression(test).truth, self.alike(body, otherwise)
                return _Code(f"{condition.operand} ? {first.operand} : {second.operand}", first.type, True)
        raise NotImplementedError(ast.unparse(node))

    def alike(self, left: ast.expr, right: ast.expr, floats: bool = False) -> tuple[_Code, _Code]:
        first, second = self.expression(left), self.expression(right)
        kind = "float" if floats or "float" in (first.type, second.type) else "int"
        return first.cast(kind), second.cast(kind)

    def element(self, node: ast.Subscript) -> _Code:
        """From the state if any routine writes to the array, and otherwise from a table in flash."""
        places = [self.expression(index) for index in indices(node)]
        if not isinstance(node.value, ast.Attribute):
            name = ast.unparse(node.value)
            row = f"{places[0].operand} * {self.shapes[name][1]} + " if len(places) > 1 else ""
            return _Code(f"{name}[{row}{places[-1].text}]", "float")
        name = node.value.attr
        kind = "float" if self.lowered.arrays[name].dtype.kind == "f" else "int"
        if name in self.lowered.written:
            return _Code(f"{STATE}->{name}" + "".join(f"[{place.text}]" for place in places), kind)
        read = f"{self.prefix}_{name}({', '.join(place.text for place in places)})"
        return _Code(read, "float" if kind == "float" else "narrow").cast(kind)

    def call(self, node: ast.Call) -> _Code:
        name = ast.unparse(node.func)
        if name == "len":
            return _Code(str(self.shapes[ast.unparse(node.args[0])][0]), "int")
        if name == "int":
            return self.expression(node.args[0]).cast("int")
        texts = []
        for code in map(self.expression, node.args):
            texts += [code.text, *(self.lengths(code.text) if code.type == "array" else [])]
        arguments = ", ".join(texts)
        if name == "math.isfinite":
            return _Code(f"isfinite({arguments})", "int")
        kind = "float" if name in _HELPERS else _type(self.lowered.functions[name].returns)
        return _Code(f"{self.prefix}_do_{_HELPERS.get(name, name)}({arguments})", kind)


def _type(annotation: ast.expr | None) -> str:
    return _TYPES.get(ast.unparse(annotation), "array") if annotation else STATE

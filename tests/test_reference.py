"""The reference covers the whole public interface, and each part of it is documented."""

import ast
import functools
import inspect
import pkgutil
import re
import typing
from pathlib import Path

import click
import pytest

import dynamatch as dm
from dynamatch.cli import main

PAGE = (Path(__file__).parent.parent / "docs" / "api.md").read_text(encoding="utf-8")
ENTRIES = re.findall(r"^\.\. auto\w+:: ([\w.]+)(\(\))?(?:\n +:exclude-members: (.*))?", PAGE, re.MULTILINE)


def described(thing, *sections):
    """The names that have an entry in these sections of a Google-style docstring."""
    text = inspect.getdoc(thing) or ""
    bodies = re.findall(rf"^(?:{'|'.join(sections)}):\n((?:    .*\n?|\n)+)", text, re.MULTILINE)
    return set(re.findall(r"^    \**(\w+)(?: \(.*?\))?:\s+\S", "\n".join(bodies), re.MULTILINE))


def undescribed_arguments(function):
    return set(inspect.signature(function).parameters) - {"self"} - described(function, "Args")


def members(kind):
    """Public methods and properties, fields, and attributes that are assigned to `self`."""
    names = set()
    for base in (each for each in kind.__mro__ if each.__module__.startswith("dynamatch")):
        names |= {*vars(base), *inspect.get_annotations(base)}
        for node in ast.walk(ast.parse(inspect.getsource(base))):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                names |= {node.attr} if ast.unparse(node.value) == "self" else set()
    return {name for name in names if not name.startswith("_")}


def function_of(kind, name):
    """A method, or the function behind a property. None for a plain attribute."""
    member = getattr(kind, name, None)
    if isinstance(member, property):
        return member.fget
    if isinstance(member, functools.cached_property):
        return member.func
    return member if inspect.isroutine(member) else None


def shown(kind, hidden):
    return {name: function_of(kind, name) for name in members(kind) - set(hidden.split(", "))}


def classes_in(annotation):
    own = getattr(annotation, "__module__", "").startswith("dynamatch")
    found = {annotation} if own and not annotation.__name__.startswith("_") else set()
    return found.union(*map(classes_in, typing.get_args(annotation)))


def test_every_public_name_is_in_the_reference():
    assert {f"dynamatch.{name}" for name in dm.__all__} <= {path for path, _, _ in ENTRIES}


def test_whatever_is_returned_is_in_the_reference():
    listed, returned = {pkgutil.resolve_name(path): hidden for path, _, hidden in ENTRIES}, set()
    for thing, hidden in listed.items():
        for function in filter(None, shown(thing, hidden).values() if inspect.isclass(thing) else [thing]):
            returned |= classes_in(inspect.get_annotations(function).get("return"))
    assert dm.Model in returned
    assert returned - set(listed) == set()


@pytest.mark.parametrize(("path", "only_returned", "hidden"), ENTRIES, ids=[entry[0] for entry in ENTRIES])
def test_every_argument_and_attribute_is_documented(path, only_returned, hidden):
    thing = pkgutil.resolve_name(path)
    assert thing.__doc__
    constructed = not only_returned and not (inspect.isclass(thing) and issubclass(thing, Exception))
    missing = undescribed_arguments(thing) if constructed else set()
    for name, function in shown(thing, hidden).items() if inspect.isclass(thing) else ():
        if function is None:
            missing |= {f".{name}"} if name not in described(thing, "Args", "Attributes") else set()
        elif not inspect.getdoc(function):
            missing |= {f".{name}"}
        else:
            missing |= {f".{name}({argument})" for argument in undescribed_arguments(function)}
    assert not missing, " ".join(sorted(missing))


def options_without_help(command):
    missing = [] if command.help else [command.name]
    options = [each for each in command.params if isinstance(each, click.Option)]
    missing += [f"{command.name} {option.opts[0]}" for option in options if not option.help]
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        missing += options_without_help(command.get_command(context, name))
    return missing


def test_every_command_and_option_has_help():
    assert options_without_help(main) == []

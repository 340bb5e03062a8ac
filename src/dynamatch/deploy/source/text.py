"""The words and numbers that templates write. Each public function is a filter, and a global, in them."""

import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

_PLAIN_NAME = re.compile(r"(?!\d)\w+(\.\w+|\[\d+\])*")
# Nothing left by this can end a comment, a quotation or a line in C or Python, or start a trigraph.
_UNSAFE = re.compile(r"[^\w !#$%&'()+,\-./:;<=>@\[\]^{|}~°²³·]")
_LINE_WIDTH, _BYTES_A_LINE = 110, 4096
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
# For each NumPy type: C's, the suffix of its literals, and its letter in Python's `struct`.
_TYPES = {
    "float64": ("double", "", "d"),
    "float32": ("float", "f", "f"),
    "uint8": ("unsigned char", "", "B"),
    "uint16": ("unsigned short", "u", "H"),
    "uint32": ("unsigned long", "ul", "I"),
    "uint64": ("unsigned long long", "ull", "Q"),
    "int8": ("signed char", "", "b"),
    "int16": ("short", "", "h"),
    "int32": ("long", "l", "i"),
    "int64": ("long long", "ll", "q"),
}


def comment(text: str) -> str:
    """Text with any character that could do harm in a comment spelled out."""
    return _UNSAFE.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def label(name: str) -> str:
    """A signal's name for a comment or a rule, quoted unless it is one word."""
    return name if _PLAIN_NAME.fullmatch(name) else f'"{comment(name)}"'


def key_literal(key: str | int) -> str:
    """A key of an observation, as plain Python even if it came from NumPy or an Enum."""
    return ascii(str.__str__(key) if isinstance(key, str) else int(key))


def single(number: float) -> str:
    """The shortest decimal that reads back as the same single-precision number, or as the largest one."""
    return repr(float(str(np.float32(min(max(number, -_LARGEST_SINGLE), _LARGEST_SINGLE)))))


def exact(number: float) -> str:
    """The shortest decimal that reads back as the same double, or as the largest one."""
    return repr(min(max(float(number), -sys.float_info.max), sys.float_info.max))


def span(readings: np.ndarray) -> str:
    """Words to follow a sensor's name, on the readings that it is known to work for."""
    if not readings.size:
        return ""
    low, high = readings.min(), readings.max()
    digits = 3 + int(np.log10(max(-low, high) / (high - low)).clip(0)) if high > low else 3
    return f", seen from {low:.{digits}g} to {high:.{digits}g}"


def c_type(array: np.ndarray) -> str:
    """The C type that holds an array's numbers on every compiler."""
    return _TYPES[array.dtype.name][0]


def c_numbers(array: np.ndarray, indent: int) -> str:
    """An array's numbers as C literals, in lines of a readable length."""
    write: Callable[[Any], str] = single if array.dtype == np.float32 else repr
    suffix = _TYPES[array.dtype.name][1]
    texts = [f"{write(number)}{suffix}," for number in np.nan_to_num(array).ravel().tolist()]
    count = (_LINE_WIDTH - indent) // (1 + max(map(len, texts)))
    lines = (" ".join(texts[first : first + count]) for first in range(0, len(texts), count))
    return textwrap.indent("\n".join(lines), " " * indent)


def struct_letter(array: np.ndarray) -> str:
    """What Python's `struct` calls an array's numbers."""
    return _TYPES[array.dtype.name][2]


def packed(array: np.ndarray) -> list[str]:
    """Lines of a bytes literal, which takes far less memory than a list of floats, and loses no digits."""
    data = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return [repr(data[first : first + _BYTES_A_LINE]) for first in range(0, len(data), _BYTES_A_LINE)]


def flat_index(shape: Sequence[int]) -> str:
    """The place of element (i0, i1, ...) in an array that is stored row by row."""
    text = "i0"
    for axis, length in enumerate(shape[1:], 1):
        text = f"{text if axis == 1 else f'({text})'} * {length} + i{axis}"
    return text


def shaped(name: str, shape: Sequence[int]) -> str:
    """A Python expression that gives the flat list `name` a shape."""
    if len(shape) == 1:
        return name
    items = np.array([f"{name}[{at}]" for at in range(np.prod(shape, dtype=int))], object)
    return str(items.reshape(shape).tolist()).replace("'", "")


def weighted_sum(
    weights: Iterable[float], names: Iterable[str], constant: float = 0.0, number: Callable[..., str] = single
) -> str:
    """As in `a - 0.5 * b + 2.0`."""
    terms = [
        (weight, name if abs(weight) == 1 else f"{number(abs(weight))} * {name}")
        for weight, name in zip(weights, names, strict=True)
        if weight
    ]
    terms += [(constant, number(abs(constant)))] if constant or not terms else []
    text = "".join(f" {'-' if weight < 0 else '+'} {term}" for weight, term in terms)
    return ("-" if terms[0][0] < 0 else "") + text[3:]


def action_text(values: Iterable[Any]) -> str:
    """One number, or a list of them, with the digits of their own type."""
    texts = list(map(str, values))
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def best_action(scores: Sequence[float], levels: Sequence[np.ndarray]) -> list[Any]:
    """The action whose levels score highest."""
    parts = np.split(np.asarray(scores), np.cumsum([len(each) for each in levels[:-1]], dtype=int))
    return [values[part.argmax()] for values, part in zip(levels, parts, strict=True)]


def preferences(ranks: np.ndarray, levels: Sequence[np.ndarray]) -> str:
    """The text of an action, with the values to fall back on under a mask, if any have a rank."""
    texts, ends = [], np.cumsum([len(each) for each in levels])
    for values, own in zip(levels, np.split(ranks.astype(int), ends[:-1]), strict=True):
        listed = [
            str(value) for value in values[np.argsort(-own, kind="stable")[: max(1, np.count_nonzero(own))]]
        ]
        texts.append(listed[0] if len(listed) == 1 else f"first_allowed({', '.join(listed)})")
    return action_text(texts)


def outline(root: int, below: Sequence[int], above: Sequence[int]) -> Iterator[tuple[str, str, int]]:
    """A tree's lines in reading order: an indent, one of "if", "elif", "else", "end" and "leaf", and a node.

    A node is a leaf if it has no entry in `below`, or one that is not above its own number.
    """
    stack = [("", "if", root)]  # A partition can be too deep for recursion.

    def is_test(node: int) -> bool:
        return node < len(below) and below[node] > node

    while stack:
        indent, word, node = stack.pop()
        if word in ("else", "end") or not is_test(node):
            yield indent, "leaf" if word == "if" else word, node
            continue
        yield indent, word, node
        if is_test(below[node]):
            stack.append((indent, "elif", below[node]))
        else:
            stack += [(indent, "end", node), (indent + "    ", "if", below[node]), (indent, "else", node)]
        stack.append((indent + "    ", "if", above[node]))

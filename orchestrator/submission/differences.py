"""Where two values or two texts differ, other than by rounding."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

NUMBER = re.compile(r"(\d+\.\d+(?:e[+-]?\d+)?)")
ROUNDING = 1e-9
QUOTED = 60  # characters


def differences(found: Any, expected: Any, place: str = "", *, partial: bool = False) -> Iterator[str]:
    """A phrase for each difference between two JSON values. With `partial`, `found` may lack keys."""
    if isinstance(found, dict) and isinstance(expected, dict):
        for key in found if partial else found | expected:
            inner = f"{place}.{key}" if place else key
            yield from differences(found.get(key), expected.get(key), inner, partial=partial)
    elif isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, f"{place}[{index}]", partial=partial)
    elif isinstance(found, list) and isinstance(expected, list):
        yield f"{place} has {len(found)} items, not {len(expected)}"
    elif found != expected and not _close(found, expected):
        yield f"{place} is {str(found)[:QUOTED]}, not {str(expected)[:QUOTED]}"


def differing_lines(found: str, expected: str) -> Iterator[str]:
    """A phrase for each line of `found` that is not as expected."""
    lines = itertools.zip_longest(found.splitlines(), expected.splitlines(), fillvalue="")
    for number, (line, wanted) in enumerate(lines, start=1):
        for piece, other in itertools.zip_longest(_pieces(line), _pieces(wanted), fillvalue=""):
            if piece != other and not _close(piece, other):
                yield f'line {number} has "{str(piece)[:QUOTED]}", not "{str(other)[:QUOTED]}"'
                break


def _pieces(line: str) -> list[str | float]:
    """Its decimal numbers, and the text between them."""
    return [float(piece) if index % 2 else piece for index, piece in enumerate(NUMBER.split(line))]


def _close(first: Any, second: Any) -> bool:
    both_numbers = isinstance(first, float) and isinstance(second, float)
    return both_numbers and math.isclose(first, second, rel_tol=ROUNDING, abs_tol=ROUNDING**2)

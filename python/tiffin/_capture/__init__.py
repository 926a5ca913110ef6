"""Turns a live function into source text that rebuilds it in any process.

The text is one small module: the imports, helper functions and constants that the function
reaches, from however many of the user's files, and nothing else.
"""

from __future__ import annotations

from types import FunctionType

from tiffin._capture.program import Program


def capture(function: FunctionType) -> dict[str, str]:
    """The `function` of an on-demand view's JSON form."""
    program = Program()
    name = program.bind(function, function.__name__)
    return {"name": name, "source": program.text()}

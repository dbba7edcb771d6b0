"""The few template expressions that `az` sends. Any other is an error."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from ..messages import AzureError

Functions = Mapping[str, Callable[..., Any]]
TOKEN = re.compile(r"'(?:[^']|'')*'|\w+|\S")


def invalid(problem: str) -> AzureError:
    return AzureError(400, "InvalidTemplate", f"The sandbox cannot deploy this template: {problem}.")


def evaluate(value: Any, functions: Functions) -> Any:
    """A template's value with each `[expression]` in it worked out."""
    if isinstance(value, dict):
        return {name: evaluate(inner, functions) for name, inner in value.items()}
    if isinstance(value, list):
        return [evaluate(inner, functions) for inner in value]
    if not (isinstance(value, str) and value.startswith("[") and value.endswith("]")):
        return value
    if value.startswith("[["):
        return value[1:]
    tokens = TOKEN.findall(value[1:-1])
    try:
        result = _expression(tokens, functions)
    except (LookupError, TypeError) as error:
        raise invalid(f"{value} is not understood ({error})") from None
    if tokens:
        raise invalid(f"{value} is not understood")
    return result


def _expression(tokens: list[str], functions: Functions) -> Any:
    first = tokens.pop(0)
    if first.startswith("'"):
        return first[1:-1].replace("''", "'")
    function = functions[first.lower()]
    arguments = []
    while tokens.pop(0) != ")":  # past the opening bracket, or a comma
        if tokens[0] != ")":
            arguments.append(_expression(tokens, functions))
    result = function(*arguments)
    while tokens and tokens[0] == ".":
        result = result[tokens[1]]
        del tokens[:2]
    return result

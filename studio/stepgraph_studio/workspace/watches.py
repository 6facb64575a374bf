"""What the studio can tell about a watch without evaluating it."""

import ast

from stepgraph.errors import UsageError


def parse(expression: str) -> ast.Expression:
    try:
        return ast.parse(expression.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise UsageError(
            f"The watch is not a Python expression: {cause}. Write one such as `attempts > 3`."
        ) from None

"""Adding and removing an argument, an element or a dict entry, through libcst.

Only the expression that changes is given to libcst, as a pass over a whole file takes longer than
an edit may. A comma carries the line break and the comment that follow its item.
"""

from typing import Any

import libcst as cst

_COMMA = cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))


def with_item(source: str, item: str, position: int | None = None) -> str:
    """`source` is a call, a list, a tuple or a dict. By default the item comes last."""
    node = _parse(source)
    form = {"Call": "f({})", "Dict": "{{{}}}"}.get(type(node).__name__, "[{}]")
    items, new = _items(node), _items(_parse(form.format(item)))[0]
    between = _separator(node)
    if not items:
        return _text(node, [new])
    if position is not None and position < len(items):
        items.insert(position, new.with_changes(comma=between))
        return _text(node, items)
    last, gap = items[-1], _closing_gap(node)
    if isinstance(gap, cst.ParenthesizedWhitespace) and _is_broken(between.whitespace_after):
        # The last item keeps its comment, and the closing bracket its own line.
        after = between.whitespace_after.with_changes(first_line=gap.first_line)
        node = _with_closing_gap(node, gap.with_changes(first_line=cst.TrailingWhitespace()))
        between, last = cst.Comma(whitespace_after=after), _items(node)[-1]
    items[-1:] = [_ending(last, between), _ending_like(new, last)]
    return _text(node, items)


def without_item(source: str, position: int) -> str:
    node = _parse(source)
    items = _items(node)
    if position == len(items) - 1 and position:
        gap, before = _closing_gap(node), items[-2].comma.whitespace_after
        if _is_broken(before):  # The item above keeps its comment, so the bracket stays below.
            kept = gap if _is_broken(gap) else before
            if _is_broken(gap) or before.first_line.comment:
                node = _with_closing_gap(node, kept.with_changes(first_line=before.first_line))
                items = _items(node)
        items[-2] = _ending_like(items[-2], items[-1])
    del items[position]
    return _text(node, items)


def _parse(source: str) -> Any:
    # The parentheses let a chained call span lines. They are taken off again.
    node = cst.parse_expression(f"({source})")
    return node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1])


def _items(node: Any) -> list[Any]:
    return list(node.args if isinstance(node, cst.Call) else node.elements)


def _text(node: Any, items: list[Any]) -> str:
    field = "args" if isinstance(node, cst.Call) else "elements"
    return cst.Module([]).code_for_node(node.with_changes(**{field: items}))


def _is_broken(gap: Any) -> bool:
    return isinstance(gap, cst.ParenthesizedWhitespace)


def _separator(node: Any) -> cst.Comma:
    """One item a line if that is how the others stand."""
    items = _items(node)
    gap = items[-2].comma.whitespace_after if len(items) > 1 else None
    if len(items) == 1 and isinstance(items[0].comma, cst.Comma):
        gap = getattr(_brackets(node)[0], "whitespace_after", None)
        gap = node.whitespace_before_args if isinstance(node, cst.Call) else gap
    if isinstance(gap, cst.ParenthesizedWhitespace):
        bare = gap.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
        return cst.Comma(whitespace_after=bare)
    return _COMMA


def _brackets(node: Any) -> tuple[Any, Any]:
    if isinstance(node, cst.Dict):
        return node.lbrace, node.rbrace
    if isinstance(node, cst.List):
        return node.lbracket, node.rbracket
    return (node.lpar[-1], node.rpar[0]) if node.lpar else (None, None)


def _closing_gap(node: Any) -> Any:
    if not isinstance(node, cst.Call):
        return getattr(_brackets(node)[1], "whitespace_before", None)
    last: Any = node.args[-1]
    has_comma = isinstance(last.comma, cst.Comma)
    return last.comma.whitespace_after if has_comma else last.whitespace_after_arg


def _with_closing_gap(node: Any, gap: Any) -> Any:
    if not isinstance(node, cst.Call):
        return node.with_deep_changes(_brackets(node)[1], whitespace_before=gap)
    last = node.args[-1]
    if isinstance(last.comma, cst.Comma):
        return node.with_deep_changes(last.comma, whitespace_after=gap)
    return node.with_deep_changes(last, whitespace_after_arg=gap)


def _ending(item: Any, comma: cst.Comma) -> Any:
    tight = {"whitespace_after_arg": cst.SimpleWhitespace("")} if isinstance(item, cst.Arg) else {}
    return item.with_changes(comma=comma, **tight)


def _ending_like(item: Any, last: Any) -> Any:
    gap = {"whitespace_after_arg": last.whitespace_after_arg} if isinstance(item, cst.Arg) else {}
    return item.with_changes(comma=last.comma, **gap)

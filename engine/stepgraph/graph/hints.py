"""Reading users' annotations, which Python evaluates only when they are asked for.

An annotation may name something that exists only for type checkers, or stand behind a `type`
statement. Neither may hide a reducer or a route, or break a function that Python itself can call.
"""

import inspect
import typing
from annotationlib import Format, get_annotations
from types import FunctionType, SimpleNamespace
from typing import Annotated, Any

_QUALIFIERS = (typing.Required, typing.NotRequired, typing.ReadOnly)


def signature(fn: Any) -> inspect.Signature:
    return inspect.signature(fn, annotation_format=Format.FORWARDREF)


def declared(owner: Any) -> dict[str, Any]:
    """A class's or a function's own annotations. What cannot be found stays a forward reference."""
    return get_annotations(owner, format=Format.FORWARDREF)


def hint_of(function: FunctionType, name: str) -> Any:
    """A parameter's or the return's type, or None. A faulty annotation beside it does no harm."""
    if (hint := declared(function).get(name)) is None:
        return None
    holder = SimpleNamespace(__annotations__={name: hint})
    try:
        return bare(typing.get_type_hints(holder, function.__globals__)[name])
    except NameError, AttributeError, TypeError, SyntaxError:
        return None


def unwrapped(hint: Any) -> Any:
    """The type behind `type` aliases and a TypedDict's qualifiers. `Annotated` stays."""
    while True:
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin in _QUALIFIERS:
            hint = arguments[0]
        elif isinstance(hint, typing.TypeAliasType):
            hint = hint.__value__
        elif isinstance(origin, typing.TypeAliasType):
            hint = _filled(origin, arguments)
        else:
            return hint


def split(hint: Any) -> tuple[Any, list[Any]]:
    """The plain type, and what `Annotated` adds to it, innermost first."""
    extras: list[Any] = []
    while typing.get_origin(hint := unwrapped(hint)) is Annotated:
        hint, *more = typing.get_args(hint)
        extras = more + extras
    return hint, extras


def bare(hint: Any) -> Any:
    return split(hint)[0]


def arms(hint: Any) -> list[Any]:
    """The members of a union, or the type alone."""
    if typing.get_origin(hint := bare(hint)) is not typing.Union:
        return [hint]
    return [arm for member in typing.get_args(hint) for arm in arms(member)]


def _filled(alias: typing.TypeAliasType, arguments: tuple[Any, ...]) -> Any:
    given, value = dict(zip(alias.__type_params__, arguments, strict=False)), alias.__value__
    if isinstance(value, typing.TypeVar):
        return given.get(value, Any)
    open_ones = getattr(value, "__parameters__", ())
    return value[*(given.get(one, Any) for one in open_ones)] if open_ones else value

"""Checking an answer against the JSON Schema that its question came with."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stepgraph.errors import AnswerError

if TYPE_CHECKING:
    from jsonschema import ValidationError


def schema_errors(schema: Mapping[str, Any], value: Any) -> "list[ValidationError]":
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # An empty registry keeps `$ref` from fetching anything.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        return list(validator.iter_errors(value))
    except (Unresolvable, exceptions.UnknownType) as fault:
        raise AnswerError(f"The question's response_schema cannot be used: {fault}") from None


def check_answer(schema: dict[str, Any], value: Any) -> None:
    from jsonschema.exceptions import best_match

    if (error := best_match(schema_errors(schema, value))) is not None:
        place = f" at {error.json_path}" if error.absolute_path else ""
        raise AnswerError(f"The answer does not fit its question{place}: {error.message}.")

"""Checking an answer against the JSON Schema that its question came with."""

from collections.abc import Mapping
from typing import Any

lazy from jsonschema import Draft202012Validator, ValidationError, exceptions, validators
lazy from jsonschema.exceptions import best_match
lazy from referencing import Registry
lazy from referencing.exceptions import Unresolvable

from stepgraph.errors import AnswerError


def schema_errors(schema: Mapping[str, Any], value: Any) -> list[ValidationError]:
    # An empty registry keeps `$ref` from fetching anything.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        return list(validator.iter_errors(value))
    except (Unresolvable, exceptions.UnknownType) as fault:
        raise AnswerError(f"The question's response_schema cannot be used: {fault}") from None


def check_answer(schema: dict[str, Any], value: Any) -> None:
    if (error := best_match(schema_errors(schema, value))) is not None:
        place = f" at {error.json_path}" if error.absolute_path else ""
        raise AnswerError(f"The answer does not fit its question{place}: {error.message}.")

"""A JSON Schema of suites for editors, made from the models that check them.

Names that it does not know are let through, since a plug-in may add them.
"""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from harness.data.catalog import DATASETS, FORMATS, GENERATORS
from harness.data.description import SOURCE_KEYS, InlineMatrix, InlineProgram, model_for
from harness.problems import PROBLEMS
from harness.solvers import SOLVERS
from harness.suite.schema import CaseKeys, SolverKeys, SuiteKeys

Schema = dict[str, Any]


def editor_schema() -> Schema:
    suite = _object(SuiteKeys)
    suite["properties"] |= _references(suite, cases="case", solvers="solver")
    for key in ("fail_on", "plugins"):
        suite["properties"][key] = _one_or_more(suite["properties"][key]["items"], suite["properties"][key])
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A suite of tightness-harness",
        **suite,
        "definitions": {"solver": _solver(), "case": _case(), "data": _data()},
    }


def _solver() -> Schema:
    mapping = _object(SolverKeys)
    mapping["properties"]["name"] = _name(SOLVERS.names())
    return {"anyOf": [_name(SOLVERS.names()), mapping]}


def _case() -> Schema:
    case = _object(CaseKeys)
    keys = case["properties"]
    keys |= _references(case, data="data", solvers="solver")
    keys["problem"] = _name(PROBLEMS.names())
    for key in ("preprocess", "relaxation"):
        keys[key] = _one_or_more(keys[key]["anyOf"][0]["items"], keys[key])
    rules = []
    for name in PROBLEMS.names():
        own = _swept(PROBLEMS[name].parameter_model)
        rungs = {"relaxation": _one_or_more({"enum": list(PROBLEMS[name].relaxations)}, {})}
        own["properties"] = dict.fromkeys(keys, True) | rungs | own["properties"]
        rules.append(_when("problem", name, own))
    return case | {"additionalProperties": True, "allOf": rules}


def _data() -> Schema:
    keys: Schema = {}
    for name in FORMATS.names():
        keys |= _swept(model_for({"file": "", "format": name}))["properties"]
    rules = [{"if": {"required": ["file"]}, "then": {"properties": keys}}]
    common = _swept(InlineMatrix)["properties"] | _swept(InlineProgram)["properties"]
    for key, registry in (("generator", GENERATORS), ("dataset", DATASETS), ("format", FORMATS)):
        common[key] = _one_or_more(_name(registry.names()), {})
    for key in common.keys() & keys.keys():
        del keys[key]
    for key, registry in (("generator", GENERATORS), ("dataset", DATASETS)):
        for name in registry.names():
            own = _swept(model_for({key: name}))
            own["properties"] |= {shared: True for shared in own["properties"] if shared in common}
            rules.append(_when(key, name, own))
    sources = [{"required": [key]} for key in SOURCE_KEYS]
    return {"type": "object", "properties": common, "oneOf": sources, "allOf": rules}


def _when(key: str, name: str, schema: Schema) -> Schema:
    return {"if": {"properties": {key: {"const": name}}, "required": [key]}, "then": schema}


def _name(known: Iterable[str]) -> Schema:
    return {"anyOf": [{"enum": list(known)}, {"type": "string"}]}


def _references(holder: Schema, **definitions: str) -> Schema:
    return {
        key: _one_or_more({"$ref": f"#/definitions/{name}"}, holder["properties"][key])
        for key, name in definitions.items()
    }


def _one_or_more(item: Schema, described: Schema) -> Schema:
    notes = {key: described[key] for key in ("description", "default") if described.get(key) is not None}
    item = {key: value for key, value in item.items() if key not in ("description", "default")}
    return notes | {"anyOf": [item, {"type": "array", "items": item}]}


def _swept(model: type[BaseModel]) -> Schema:
    schema = _object(model)
    return schema | {"properties": {key: _one_or_more(one, one) for key, one in schema["properties"].items()}}


def _object(model: type[BaseModel]) -> Schema:
    """Return the model's schema with its references written out, and without titles."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})
    schema.pop("description", None)

    def written_out(value: Any) -> Any:
        if isinstance(value, list):
            return [written_out(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "$ref" in value:
            value = definitions[value["$ref"].rpartition("/")[2]] | value
        dropped = ("$ref", "title") if isinstance(value.get("title"), str) else ("$ref",)
        return {key: written_out(item) for key, item in value.items() if key not in dropped}

    return dict(written_out(schema))

"""A JSON Schema of suites for editors, made from the models that check them.

Names that it does not know are let through, since a plug-in may add them.
"""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from harness.data.catalog import DATASETS, FORMATS, GENERATORS
from harness.data.description import SOURCE_KEYS, InlineMatrix, InlineProgram, model_for
from harness.problems import PROBLEMS
from harness.registry import Registry
from harness.solvers import SOLVERS
from harness.suite.schema import CaseKeys, SuiteKeys, one_or_more

Schema = dict[str, Any]


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def editor_schema() -> Schema:
    shared: Schema = {}  # pydantic's definitions of enums and nested models
    suite = _object(SuiteKeys, shared)
    suite["properties"]["cases"] |= one_or_more({"$ref": "#/definitions/case"})
    definitions = {"case": _case(shared), "data": _data(shared)}
    shared["SolverKeys"]["properties"]["name"] = _name(SOLVERS)
    definitions["SolverKeys"] = {"anyOf": [_name(SOLVERS), shared["SolverKeys"]]}
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A suite of tightness-harness"}
    return heading | suite | {"definitions": shared | definitions}


def _case(shared: Schema) -> Schema:
    case = _object(CaseKeys, shared)
    keys = case["properties"]
    keys["data"] |= one_or_more({"$ref": "#/definitions/data"})
    keys["problem"] = _name(PROBLEMS)
    rules = []
    for name in PROBLEMS.names():
        rungs = {"relaxation": one_or_more({"enum": list(PROBLEMS[name].relaxations)})}
        own = _swept(PROBLEMS[name].parameter_model, shared)
        own["properties"] = dict.fromkeys(keys, True) | rungs | own["properties"]
        rules.append(_when("problem", name, own))
    return case | {"additionalProperties": True, "allOf": rules}


def _data(shared: Schema) -> Schema:
    common = _swept(InlineMatrix, shared)["properties"] | _swept(InlineProgram, shared)["properties"]
    common["format"] = one_or_more(_name(FORMATS))
    of_files: Schema = {}
    for name in FORMATS.names():
        of_files |= _swept(model_for({"file": "", "format": name}), shared)["properties"]
    rules = [{"if": {"required": ["file"]}, "then": {"properties": of_files | dict.fromkeys(common, True)}}]
    for key, registry in (("generator", GENERATORS), ("dataset", DATASETS)):
        common[key] = one_or_more(_name(registry))
        for name in registry.names():
            own = _swept(model_for({key: name}), shared)
            own["properties"] |= {other: True for other in own["properties"] if other in common}
            rules.append(_when(key, name, own))
    sources = [{"required": [key]} for key in SOURCE_KEYS]
    return {"type": "object", "properties": common, "oneOf": sources, "allOf": rules}


def _when(key: str, name: str, schema: Schema) -> Schema:
    return {"if": {"properties": {key: {"const": name}}, "required": [key]}, "then": schema}


def _name(registry: Registry[Any]) -> Schema:
    return {"anyOf": [{"enum": registry.names()}, {"type": "string"}]}


def _swept(model: type[BaseModel], shared: Schema) -> Schema:
    schema = _object(model, shared)
    return schema | {"properties": {key: one_or_more(one) for key, one in schema["properties"].items()}}


def _object(model: type[BaseModel], shared: Schema) -> Schema:
    schema = model.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_Untitled)
    shared |= schema.pop("$defs", {})
    return {key: value for key, value in schema.items() if key not in ("title", "description")}

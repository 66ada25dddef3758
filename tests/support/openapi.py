"""The served OpenAPI description, as a client's validator and generator read it."""

import json
from fractions import Fraction

from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from jsonschema import Draft202012Validator, validators

WEBHOOK = "/api/integrations/rb/v1/connections/{publicConnectionId}/events"
OTHER_VALUES = st.sampled_from([None, -1.005, "", [{}]])
# JSON Schema's numbers are exact, and 1.0 is an integer.
ExactValidator = validators.extend(
    Draft202012Validator,
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda _, value: type(value) in (int, Fraction) and value.denominator == 1
    ),
)


def exact(value):
    return json.loads(json.dumps(value), parse_float=Fraction)


def schema_of(part):
    return part["content"]["application/json"]["schema"]


class Description:
    def __init__(self, app):
        self.document = app.test_client().get("/api/integrations/rb/v1/openapi.json").json
        self.paths, self.schemas = self.document["paths"], self.document["components"]["schemas"]
        self.webhook = self.paths[WEBHOOK]["post"]
        self.parameters = {parameter["name"]: parameter["schema"] for parameter in self.webhook["parameters"]}
        self._components = {"components": exact(self.document["components"])}

    def fits(self, value, schema):
        validator = ExactValidator(exact(schema) | self._components, format_checker=Draft202012Validator.FORMAT_CHECKER)
        return validator.is_valid(exact(value))

    def allows(self, event):
        return self.fits(event, schema_of(self.webhook["requestBody"]))

    def events(self, kind):
        """A Hypothesis strategy for the bodies of one event type."""
        model, _only_this_type = self.schemas[kind]["allOf"]
        return self._values(model).map(lambda event: event | {"event_type": kind})

    def _values(self, schema):
        """Leaves single values to the library, which would otherwise rebuild an object's strategies at each draw."""
        match schema:
            case {"$ref": reference}:
                return self._values(self.schemas[reference.rpartition("/")[2]])
            case {"type": "array"}:
                return st.lists(self._values(schema["items"]), max_size=2)
            case {"type": "object"}:
                optional = {name: self._values(each) for name, each in schema["properties"].items()}
                required = {name: optional.pop(name) for name in schema.get("required", ())}
                return st.fixed_dictionaries(required, optional=optional | {"other": OTHER_VALUES})
            case {"anyOf": choices}:
                return st.one_of(*map(self._values, choices))
        # Given a format, the library draws from it and not from the pattern.
        values = from_schema({key: value for key, value in schema.items() if key != "format"})
        # Its multiples of 0.01 include floats such as 0.35000000000000003.
        return values.filter(lambda value: self.fits(value, schema)) if "multipleOf" in schema else values

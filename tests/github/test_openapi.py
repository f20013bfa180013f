"""Our requests and the fake's replies, against GitHub's own description of its API."""

import json

from jsonschema import Draft202012Validator

from cronium_lint.github.registration import exchange_code
from cronium_lint.github.rest import Server
from tests.support.fake_github.routes_app import app_environment
from tests.support.peers import corpus

FOR_GITEA = {"limit"}  # GitHub ignores parameters that it doesn't know


def as_json_schema(node, spec, *, partial):
    """OpenAPI 3.0's dialect as JSON Schema. The fake's replies are `partial`: they hold only what we read."""
    if isinstance(node, list):
        return [as_json_schema(item, spec, partial=partial) for item in node]
    if not isinstance(node, dict):
        return node
    node = resolved(node, spec)
    if parts := [resolved(part, spec) for part in node.get("allOf", ())]:
        properties = {name: inner for part in parts for name, inner in part.get("properties", {}).items()}
        node = {"properties": properties} if properties else node
    schema = {}
    for key, value in node.items():
        if key == "properties":
            schema[key] = {
                name: as_json_schema(inner, spec, partial=partial) for name, inner in value.items()
            }
            schema.setdefault("additionalProperties", False)
        elif not (partial and key == "required"):
            schema["anyOf" if key == "oneOf" else key] = as_json_schema(value, spec, partial=partial)
    return {"anyOf": [schema, {"type": "null"}]} if node.get("nullable") else schema


def resolved(node, spec):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = spec["components"][kind][name]
    return node


def exercise(world, cronium, github):
    github.installations = ["enterprise", "acme"]
    world.start("'0 * * * *' skip-on-overtime artifact=a input.x=1", inputs="{x: {}}")
    cronium("sync", "--org", "acme", status=0)
    for time, conclusion in (("01:00", "failure"), ("02:00", "cancelled"), ("03:00", "success")):
        world.dispatch(time, "--verify", env=app_environment())
        run = world.runs[-1].finish(conclusion, a=int(conclusion == "success"))
        run.log, run.note, run.listed = "log", "note", conclusion != "cancelled"
        world.watch()
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    world.dispatch("04:00")
    world.dispatch("05:00")
    github.has_graphql = False
    github.fail("POST", "/statuses/", 502)
    for time in ("05:10", "05:20"):
        world.dispatch(time, "--verify", "--commit-statuses")
    github.has_graphql = True
    world.repository().installed = False
    cronium("sync", "--all", env=app_environment(), status=0)
    github.manifest_codes["the-code"] = world.clock()
    exchange_code(Server(github.url, github.exchange, world.clock), "the-code")


def test_requests_and_replies_fit_githubs_description(world, cronium, github):
    spec = json.loads(corpus("github-openapi-subset.json").read_text())
    exercise(world, cronium, github)
    rest = [request for request in github.requests if request.template not in ("", "/graphql")]
    assert len({(request.method, request.template) for request in rest}) >= 23
    for request in rest:
        operation = spec["paths"][request.template][request.method.lower()]
        parameters = {resolved(parameter, spec)["name"] for parameter in operation.get("parameters", ())}
        assert request.query.keys() - FOR_GITEA <= parameters
        if request.body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            Draft202012Validator(as_json_schema(schema, spec, partial=False)).validate(request.body)
        if request.response.status < 300:
            described = resolved(operation["responses"][str(request.response.status)], spec)
            schema = described["content"]["application/json"]["schema"]
            Draft202012Validator(as_json_schema(schema, spec, partial=True)).validate(request.response.body)

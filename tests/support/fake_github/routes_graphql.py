"""The fake GitHub's GraphQL endpoint, which serves repositories and their workflow folders."""

from functools import cache

from graphql import GraphQLError, build_schema, execute_sync, parse, validate

from tests.support.fake_github.routing import Response, error, route
from tests.support.fake_github.state import blob_id

MAX_NODES = 100
REGULAR_FILE_MODE = 0o100644

# The part of GitHub's schema that cronium asks for. A test checks the queries against the whole.
SCHEMA = build_schema("""
type Query { nodes(ids: [ID!]!): [Node]!, repository(owner: String!, name: String!): Repository }
interface Node { id: ID! }
interface GitObject { oid: String! }
type Repository implements Node {
  id: ID!, databaseId: Int, nameWithOwner: String!, isArchived: Boolean!, isFork: Boolean!
  defaultBranchRef: Ref, object(expression: String): GitObject
}
type Ref { name: String!, target: GitObject }
type Commit implements GitObject { oid: String! }
type Tree implements GitObject { oid: String!, entries: [TreeEntry!] }
type TreeEntry { name: String!, type: String!, mode: Int!, oid: String!, object: GitObject }
type Blob implements GitObject {
  oid: String!, byteSize: Int!, isBinary: Boolean, isTruncated: Boolean!, text: String
}
""")


@route("POST", "/graphql")
def run_query(github, request):
    if not github.has_graphql:
        return error(404, "Not Found")
    query = request.body["query"]
    variables = request.body["variables"]
    max_nodes = MAX_NODES
    if "text" in query:
        max_nodes = github.texts_in_time
    if len(variables.get("ids", ())) > max_nodes:
        return error(502, "This may be the result of a timeout")

    repositories = {f"R_{repository.id}": repository for repository in github.repositories}

    def resolve_nodes(info, ids):
        return [_repository_node(github, repositories.get(node_id)) for node_id in ids]

    by_name = _visible_by_name(github, request)

    def resolve_repository(info, owner, name):
        repository = by_name.get(f"{owner}/{name}".lower())
        if repository is None:
            raise GraphQLError(f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return _repository_node(github, repository)

    root = {"nodes": resolve_nodes, "repository": resolve_repository}
    result = execute_sync(SCHEMA, _parse_valid(query), root_value=root, variable_values=variables)
    return Response(200, result.formatted)


@cache
def _parse_valid(query):
    document = parse(query)
    assert validate(SCHEMA, document) == []
    return document


def _visible_by_name(github, request):
    """Return the repositories that the caller sees, by their present and former names in lower case."""
    former = {}
    present = {}
    for repository in github.repositories:
        is_the_installations = repository.owner == request.installation and repository.is_seen_by_app
        if request.installation is None or is_the_installations:
            present[repository.name.lower()] = repository
            for name in repository.former_names:
                former[name.lower()] = repository
    return former | present


def _repository_node(github, repository):
    if repository is None:
        return None

    def resolve_object(info, expression):
        if repository.name in github.unreadable:
            raise GraphQLError("Something went wrong while executing your query.")
        if expression != "HEAD:.github/workflows" or not repository.files:
            return None
        return _tree(github, repository.files)

    return {
        "__typename": "Repository",
        "id": f"R_{repository.id}",
        "databaseId": repository.id,
        "nameWithOwner": repository.name,
        "isArchived": repository.archived,
        "isFork": repository.fork,
        "defaultBranchRef": {
            "name": repository.default_branch,
            "target": {"__typename": "Commit", "oid": repository.head},
        },
        "object": resolve_object,
    }


def _tree(github, files):
    def resolve_entries(info):
        return [_tree_entry(github, name, content) for name, content in sorted(files.items())]

    oid = blob_id(repr(files).encode())  # not git's id of the tree, but it changes whenever a file does
    return {"__typename": "Tree", "oid": oid, "entries": resolve_entries}


def _tree_entry(github, name, content):
    is_binary = b"\0" in content
    served = content[: github.blob_limit]
    text = None
    if not is_binary:
        text = served.decode(errors="replace")
    blob = {
        "__typename": "Blob",
        "byteSize": len(content),
        "isBinary": is_binary,
        "isTruncated": served != content,
        "text": text,
    }
    return {"name": name, "type": "blob", "mode": REGULAR_FILE_MODE, "oid": blob_id(content), "object": blob}

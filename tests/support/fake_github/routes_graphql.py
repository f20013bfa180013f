"""The fake GitHub's GraphQL endpoint, which serves the workflow folders of repositories."""

from graphql import GraphQLError, build_schema, graphql_sync

from tests.support.fake_github.routing import Response, error, route
from tests.support.fake_github.state import blob_id

MAX_NODES = 100
REGULAR_FILE_MODE = 0o100644

# The part of GitHub's schema that cronium asks for. A test checks the queries against the whole.
SCHEMA = build_schema("""
type Query { nodes(ids: [ID!]!): [Node]! }
interface Node { id: ID! }
interface GitObject { oid: String! }
type Repository implements Node { id: ID!, object(expression: String): GitObject }
type Tree implements GitObject { oid: String!, entries: [TreeEntry!] }
type TreeEntry { name: String!, type: String!, mode: Int!, oid: String!, object: GitObject }
type Blob implements GitObject {
  oid: String!, byteSize: Int!, isBinary: Boolean, isTruncated: Boolean!, text: String
}
""")


@route("POST", "/graphql")
def run_query(github, request):
    query = request.body["query"]
    variables = request.body["variables"]
    max_nodes = MAX_NODES
    if "text" in query:
        max_nodes = github.texts_in_time
    if len(variables["ids"]) > max_nodes:
        return error(502, "This may be the result of a timeout")

    repositories = {f"R_{repository.id}": repository for repository in github.repositories}

    def resolve_nodes(info, ids):
        return [_repository_node(github, repositories.get(node_id)) for node_id in ids]

    result = graphql_sync(SCHEMA, query, root_value={"nodes": resolve_nodes}, variable_values=variables)
    return Response(200, result.formatted)


def _repository_node(github, repository):
    if repository is None:
        return None

    def resolve_object(info, expression):
        if repository.name in github.unreadable:
            raise GraphQLError("Something went wrong while executing your query.")
        if expression != "HEAD:.github/workflows" or not repository.files:
            return None
        return _tree(github, repository.files)

    return {"__typename": "Repository", "object": resolve_object}


def _tree(github, files):
    entries = [_tree_entry(github, name, content) for name, content in sorted(files.items())]
    oid = blob_id(repr(files).encode())  # not git's id of the tree, but it changes whenever a file does
    return {"__typename": "Tree", "oid": oid, "entries": entries}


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

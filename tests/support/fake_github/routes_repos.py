"""The fake GitHub's endpoints for users, repositories and their files."""

import re
from base64 import encodebytes
from pathlib import PurePosixPath

from tests.support.fake_github.routing import ROUTES, Response, Route, error, paged, route
from tests.support.fake_github.state import blob_id

CONTENTS = "/repos/{owner}/{repo}/contents/{path}"
MAX_FOLDER_ENTRIES = 1000


@route("GET", "/user")
def get_user(github, request):
    if request.installation:
        return error(403, "Resource not accessible by integration")
    return Response(200, {"login": request.login, "id": 1})


@route("GET", "/rate_limit")
def get_rate_limit(github, request):
    return Response(200, {"resources": {"core": {"limit": github.hourly_limit}}})


@route("GET", "/repos/{owner}/{repo}")
def get_repository(github, request):
    return Response(200, repository_to_json(request.repository))


@route("GET", "/orgs/{org}/repos")
def list_organization_repositories(github, request):
    name = request.parts["org"]
    owned = [repository for repository in github.repositories if repository.owner.lower() == name.lower()]
    if not owned or name == request.login:  # a user is not an organization
        return error(404, "Not Found")
    return paged(github, request, owned, repository_to_json)


@route("GET", "/user/repos")
def list_own_repositories(github, request):
    owned = [repository for repository in github.repositories if repository.owner == request.login]
    return paged(github, request, owned, repository_to_json)


@route("GET", CONTENTS)
def get_contents(github, request):
    """List the workflow folder, or one of the folders above it."""
    repository = request.repository
    ref = request.query.get("ref", repository.default_branch)
    if ref not in (repository.default_branch, repository.head):
        return error(404, f"No commit found for the ref {ref}")

    path = request.parts["path"]
    if not repository.files:
        if path == "":
            return Response(200, [_folder_to_json("src")])
        return error(404, "Not Found")
    if path == "":
        return Response(200, [_folder_to_json(".github")])
    if path == ".github":
        return Response(200, [_folder_to_json("workflows")])
    if path == ".github/workflows":
        entries = [_file_to_json(name, content) for name, content in repository.files.items()]
        return Response(200, entries[:MAX_FOLDER_ENTRIES])
    return error(404, "Not Found")


# The root folder's path is empty, and `route` makes no pattern that allows an empty parameter.
_ROOT_FOLDER = re.compile("/repos/(?P<owner>[^/]+)/(?P<repo>[^/]+)/contents/(?P<path>)")
ROUTES.append(Route("GET", CONTENTS, _ROOT_FOLDER, get_contents))


@route("GET", "/repos/{owner}/{repo}/commits")
def list_commits(github, request):
    repository = request.repository
    head = repository.head_of(request.query.get("sha", repository.default_branch))
    if head is None:
        return error(404, "Not Found")
    return Response(200, [{"sha": head}])


@route("GET", "/repos/{owner}/{repo}/git/blobs/{file_sha}")
def get_blob(github, request):
    for content in request.repository.all_files.values():
        if blob_id(content) == request.parts["file_sha"]:
            encoded = encodebytes(content).decode()
            return Response(200, {"content": encoded, "encoding": "base64", "size": len(content)})
    return error(404, "Not Found")


@route("GET", "/repos/{owner}/{repo}/git/trees/{tree_sha}")
def get_tree(github, request):
    """List the default branch's root, or the folder that has the given id."""
    repository = request.repository
    if not repository.all_files:
        return error(409, "Git Repository is empty.")
    folders = {repository.default_branch: PurePosixPath()}
    entries = {}
    for name, content in repository.all_files.items():
        path = PurePosixPath(name)
        mode = "120000" if name in repository.links else "100644"
        entries[path] = {"mode": mode, "type": "blob", "sha": blob_id(content)}
        for folder in path.parents[:-1]:
            entries[folder] = {"mode": "040000", "type": "tree", "sha": blob_id(f"tree {folder}".encode())}
            folders[entries[folder]["sha"]] = folder

    folder = folders.get(request.parts["tree_sha"])
    if folder is None:
        return error(404, "Not Found")
    tree = []
    for path, entry in sorted(entries.items()):
        if path.parent == folder or ("recursive" in request.query and folder in path.parents):
            tree.append({"path": str(path.relative_to(folder)), **entry})
    limit = github.tree_limit
    return Response(200, {"sha": repository.head, "tree": tree[:limit], "truncated": len(tree) > limit})


def repository_to_json(repository):
    return {
        "id": repository.id,
        "node_id": f"R_{repository.id}",
        "full_name": repository.name,
        "default_branch": repository.default_branch,
        "archived": repository.archived,
        "fork": repository.fork,
    }


def _folder_to_json(name):
    return {"name": name, "type": "dir", "sha": "0" * 40}


def _file_to_json(name, content):
    return {"name": name, "type": "file", "sha": blob_id(content)}

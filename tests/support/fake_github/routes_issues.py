"""The fake GitHub's endpoints for issues and their comments."""

from tests.support.fake_github.routing import Response, error, paged, route

ISSUES = "/repos/{owner}/{repo}/issues"
MAX_TITLE_LENGTH = 256
MAX_BODY_LENGTH = 65_536


@route("GET", ISSUES)
def list_issues(github, request):
    issues = list(reversed(request.repository.issues))
    state = request.query.get("state", "open")
    if state != "all":
        issues = [issue for issue in issues if issue["state"] == state]
    creator = request.query.get("creator")
    if creator is not None:
        issues = [issue for issue in issues if issue["user"]["login"] == creator]
    return paged(github, request, issues, _issue_to_json)


@route("POST", ISSUES)
def create_issue(github, request):
    repository = request.repository
    if not repository.has_issues:
        return error(410, "Issues are disabled for this repo")
    if len(request.body["title"]) > MAX_TITLE_LENGTH or len(request.body["body"]) > MAX_BODY_LENGTH:
        return error(422, "Validation Failed")
    issue = {
        **request.body,
        "number": len(repository.issues) + 1,
        "state": "open",
        "locked": False,
        "user": {"login": request.login},
        "remarks": [],
    }
    repository.issues.append(issue)
    return Response(201, _issue_to_json(issue))


@route("GET", ISSUES + "/{issue_number}")
def get_issue(github, request):
    return Response(200, _issue_to_json(_find_issue(request)))


@route("PATCH", ISSUES + "/{issue_number}")
def update_issue(github, request):
    issue = _find_issue(request)
    issue.update(request.body)
    return Response(200, _issue_to_json(issue))


@route("POST", ISSUES + "/{issue_number}/comments")
def create_comment(github, request):
    issue = _find_issue(request)
    if issue.get("locked"):
        return error(403, "Unable to create comment because issue is locked.")
    text = request.body["body"]
    issue["remarks"].append(text)
    return Response(201, {"id": 1, "body": text})


def _find_issue(request):
    for issue in request.repository.issues:
        if str(issue["number"]) == request.parts["issue_number"]:
            return issue
    raise error(404, "Not Found")


def _issue_to_json(issue):
    """Return the issue without its comments, which are kept in it only for tests to read."""
    return {key: value for key, value in issue.items() if key != "remarks"}

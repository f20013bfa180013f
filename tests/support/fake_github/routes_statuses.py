"""The fake GitHub's endpoints for commit statuses."""

from tests.support.fake_github.routing import Response, error, paged, route

MAX_DESCRIPTION_LENGTH = 140
MAX_THREE_BYTE_CHARACTER = "\uffff"


@route("POST", "/repos/{owner}/{repo}/statuses/{sha}")
def create_status(github, request):
    repository = request.repository
    description = request.body["description"]
    if repository.archived:
        return error(403, "Repository was archived so is read-only.")
    if not repository.takes_statuses:
        return error(403, "Resource not accessible by integration")
    if len(description) > MAX_DESCRIPTION_LENGTH:
        return error(422, "Validation Failed: description is too long (maximum is 140 characters)")
    if max(description) > MAX_THREE_BYTE_CHARACTER:
        return error(422, "Validation Failed: description doesn't accept 4-byte Unicode")
    repository.statuses.append({**request.body, "sha": request.parts["sha"]})
    return Response(201, request.body)


@route("GET", "/repos/{owner}/{repo}/commits/{ref}/statuses")
def list_statuses(github, request):
    statuses = [status for status in request.repository.statuses if status["sha"] == request.parts["ref"]]
    return paged(github, request, list(reversed(statuses)), _status_to_json)


def _status_to_json(status):
    return {key: value for key, value in status.items() if key != "sha"}

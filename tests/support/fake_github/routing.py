"""The fake GitHub's route table, and the requests and responses that its handlers work with."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urlencode

DEFAULT_PAGE_SIZE = 30
MAX_PAGE_SIZE = 100

ROUTES = []  # the first that matches a request answers it


@dataclass(frozen=True)
class Route:
    """An endpoint, and the function `handler(github, request)` that answers it."""

    method: str
    template: str
    pattern: re.Pattern
    handler: Callable


@dataclass
class Request:
    """A request that the fake GitHub received."""

    method: str
    path: str
    query: dict
    headers: dict  # with names in lower case
    body: object
    at: datetime

    # The server fills these in as it handles the request.
    template: str = ""
    parts: dict = field(default_factory=dict)  # the values of the template's parameters
    login: str = ""
    installation: str | None = None  # the owner, if an installation's token was used
    repository: object = None
    response: object = None


class Response(Exception):
    """An HTTP response. A handler returns it, or raises it from a helper to end the request early."""

    def __init__(self, status, body=None, headers=None):
        self.status = status
        self.body = body
        self.headers = dict(headers or {})

    @property
    def content(self):
        """The body as bytes."""
        if self.body is None:
            return b""
        if isinstance(self.body, bytes):
            return self.body
        return json.dumps(self.body).encode()


def route(method, template):
    """Register the decorated function as the handler of an endpoint.

    The template is spelt as in GitHub's OpenAPI description. A later route overrides an earlier one.
    """
    pattern = re.sub(r"\{(path|tree_sha)\}", r"(?P<\1>.+)", template)  # these may contain slashes
    pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern)

    def register(handler):
        ROUTES.insert(0, Route(method, template, re.compile(pattern), handler))
        return handler

    return register


def error(status, message, headers=None):
    """Return an error response in GitHub's format."""
    body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return Response(status, body, headers)


def format_time(instant):
    return instant.strftime("%Y-%m-%dT%H:%M:%SZ")


def paged(github, request, items, to_json, key=None, total=None):
    """Return the requested page of `items`, with links to the pages before and after it.

    With `key`, the body is an object that has the list under that key, beside a count. The count is `total`,
    for a search that matches more items than can be reached.
    """
    size = min(int(request.query.get("per_page", DEFAULT_PAGE_SIZE)), MAX_PAGE_SIZE)
    page = int(request.query.get("page", 1))
    start = (page - 1) * size
    end = start + size

    body = [to_json(item) for item in items[start:end]]
    if key:
        body = {"total_count": total or len(items), key: body}

    links = []
    if page > 1:
        links.append(_link(github, request, page - 1, "prev"))
    if end < len(items):
        links.append(_link(github, request, page + 1, "next"))
    headers = {}
    if links:
        headers["link"] = ", ".join(links)
    return Response(200, body, headers)


def _link(github, request, page, relation):
    query = urlencode({**request.query, "page": page})
    return f'<{github.url}{request.path}?{query}>; rel="{relation}"'

"""The fake GitHub's Actions endpoints: workflows, dispatches, runs, and their artifacts and logs."""

import json
import re
from dataclasses import replace
from functools import cache, partial

from ruamel.yaml import YAML, YAMLError

from tests.support.fake_github.routing import DEFAULT_PAGE_SIZE, Response, error, format_time, paged, route

ACTIONS = "/repos/{owner}/{repo}/actions"
FIRST_WORKFLOW_ID = 1000
MAX_INPUTS_LENGTH = 65_535
MAX_FILTERED_RUNS = 1000  # GitHub counts every run that a filter matches, but lists only this many
RUN_FILTERS = {"event", "status", "branch", "created"}


@route("POST", ACTIONS + "/workflows/{workflow_id}/dispatches")
def dispatch_workflow(github, request):
    repository = request.repository
    name = _find_workflow(request)
    if "return_run_details" in request.body and github.old_server:
        return error(422, 'Invalid request.\n\n"return_run_details" is not a permitted key.')
    if repository.archived:
        return error(403, "Repository was archived so is read-only.")
    if name in repository.disabled:
        return error(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow")
    ref = request.body["ref"]
    if ref != repository.default_branch and ref not in repository.other_refs:
        return error(422, f"No ref found for: {ref}")
    workflow = _parse_workflow(repository.files[name])
    if "workflow_dispatch" not in workflow["on"]:
        return error(422, "Workflow does not have 'workflow_dispatch' trigger")
    inputs = request.body.get("inputs", {})
    _check_inputs(_declared_inputs(workflow), inputs)

    title = _run_title(workflow, inputs)
    run = github.add_run(repository, name, ref=ref, inputs=inputs, actor=request.login, title=title)
    run.commit = repository.head_of(ref)
    if not request.body.get("return_run_details"):
        return Response(204)
    details = {
        "workflow_run_id": run.id,
        "run_url": f"{github.url}/repos/{repository.name}/actions/runs/{run.id}",
        "html_url": _html_url(github, repository, run),
    }
    return Response(200, details)


@route("GET", ACTIONS + "/workflows")
def list_workflows(github, request):
    names = list(request.repository.files)
    to_json = partial(_workflow_to_json, request.repository)
    return paged(github, request, names, to_json, key="workflows")


@route("GET", ACTIONS + "/workflows/{workflow_id}")
def get_workflow(github, request):
    name = _find_workflow(request)
    return Response(200, _workflow_to_json(request.repository, name))


@route("GET", ACTIONS + "/runs")
@route("GET", ACTIONS + "/workflows/{workflow_id}/runs")
def list_runs(github, request):
    _check_page_size(github, request)
    runs = [run for run in reversed(request.repository.runs) if run.listed]
    if "workflow_id" in request.parts:
        name = _find_workflow(request)
        runs = [run for run in runs if run.workflow == name]
    runs.sort(key=lambda run: run.created_at, reverse=True)

    total = len(runs)
    if RUN_FILTERS.intersection(request.query):
        runs = [run for run in _as_indexed(github, request, runs) if _matches_filters(run, request.query)]
        total = len(runs)
        runs = runs[:MAX_FILTERED_RUNS]
    elif int(request.query.get("page", 1)) * _page_size(request) > github.deepest_run:
        return error(422, "In order to keep the API fast for everyone, pagination is limited.")
    to_json = partial(_run_to_json, github, request.repository)
    return paged(github, request, runs, to_json, key="workflow_runs", total=total)


@route("GET", ACTIONS + "/runs/{run_id}")
def get_run(github, request):
    run = _find_run(request, "run_id")
    return Response(200, _run_to_json(github, request.repository, run))


@route("GET", ACTIONS + "/runs/{run_id}/artifacts")
def list_artifacts(github, request):
    sizes = _find_run(request, "run_id").artifacts

    def to_json(name):
        return {"name": name, "size_in_bytes": sizes[name]}

    return paged(github, request, list(sizes), to_json, key="artifacts")


@route("GET", ACTIONS + "/runs/{run_id}/jobs")
def list_jobs(github, request):
    _check_page_size(github, request)
    run = _find_run(request, "run_id")
    jobs = []
    if run.has_job:
        jobs.append(run)
    return paged(github, request, jobs, _job_to_json, key="jobs")


@route("GET", ACTIONS + "/jobs/{job_id}/logs")
def download_log(github, request):
    run = _find_run(request, "job_id")
    if not run.log:
        return error(404, "Not Found")
    path = f"/storage/{run.id}"
    github.storage[path] = run.log.encode()
    return Response(302, headers={"location": github.storage_url + path})


@route("GET", "/repos/{owner}/{repo}/check-runs/{check_run_id}/annotations")
def list_annotations(github, request):
    run = _find_run(request, "check_run_id")
    if not run.note:
        return Response(200, [])
    return Response(200, [{"message": run.note}])


def _as_indexed(github, request, runs):
    """Yield the runs as the search index behind the request's filters has them."""
    lags = [lag for name, lag in github.index_lag.items() if name in request.query]
    for run in runs:
        if run.indexed and all(run.created_at <= request.at - lag for lag in lags):
            yield replace(run, status=run.indexed_status or run.status)


def _page_size(request):
    return int(request.query.get("per_page", DEFAULT_PAGE_SIZE))


def _check_page_size(github, request):
    if _page_size(request) > github.runs_in_time:
        raise error(502, "We couldn't respond to your request in time.")


def _find_workflow(request):
    """Return the file name of the workflow that the request's path names."""
    name = request.parts["workflow_id"]
    if name not in request.repository.files:
        raise error(404, "Not Found")
    return name


def _find_run(request, parameter):
    """Return the run whose id is in the given parameter of the request's path."""
    for run in request.repository.runs:
        if str(run.id) == request.parts[parameter]:
            return run
    raise error(404, "Not Found")


@cache  # simulations dispatch the same workflow thousands of times
def _parse_workflow(content):
    try:
        return YAML(typ="safe", pure=True).load(content)
    except YAMLError:
        raise error(422, "Invalid Argument - failed to parse workflow: syntax") from None


def _declared_inputs(workflow):
    if not isinstance(workflow["on"], dict):
        return {}
    trigger = workflow["on"]["workflow_dispatch"] or {}
    return trigger.get("inputs") or {}


def _check_inputs(declared, given):
    """Raise the response with which GitHub refuses these inputs, if it does."""
    unexpected = sorted(given.keys() - declared.keys())
    if unexpected:
        raise error(422, f"Unexpected inputs provided: {json.dumps(unexpected)}")
    payload = json.dumps(given, ensure_ascii=False, separators=(",", ":"))
    if len(payload) > MAX_INPUTS_LENGTH:
        raise error(422, "inputs are too large.")
    for name, declaration in declared.items():
        _check_input(name, declaration or {}, given.get(name))


def _check_input(name, declaration, value):
    if declaration.get("required") and "default" not in declaration and not value:
        raise error(422, f"Required input '{name}' not provided")
    if value is None:
        return
    if not isinstance(value, str):
        raise error(422, f"Invalid value for input '{name}'")

    allowed = None
    if declaration.get("type") == "boolean":
        allowed = ["true", "false"]
    elif declaration.get("type") == "choice":
        allowed = declaration.get("options")
    if allowed and value not in allowed:
        raise error(422, f"Provided value '{value}' for input '{name}' not in the list of allowed values")


def _run_title(workflow, inputs):
    """Return the workflow's `run-name`, with the inputs that it mentions filled in."""
    template = workflow.get("run-name", "Nightly")
    return re.sub(r"\$\{\{ inputs\.(\w+) }}", lambda match: inputs.get(match[1], ""), template)


def _matches_filters(run, query):
    if "event" in query and query["event"] != run.event:
        return False
    if "status" in query and query["status"] not in (run.status, run.conclusion):
        return False
    if "branch" in query and query["branch"] != run.ref:
        return False
    if "created" in query:
        return _was_created_within(run, query["created"])
    return True


def _was_created_within(run, period):
    """Return whether the run was created in a period that is written `>=FIRST` or `FIRST..LAST`."""
    period = period.removeprefix(">=").replace("+00:00", "Z")
    first, _, last = period.partition("..")
    created = format_time(run.created_at)
    if created < first:
        return False
    if not last:
        return True
    return created[: len(last)] <= last  # cut short, so that a bare date includes its whole day


def _workflow_to_json(repository, name):
    return {
        "id": FIRST_WORKFLOW_ID + list(repository.files).index(name),
        "path": f".github/workflows/{name}",
        "state": repository.disabled.get(name, "active"),
    }


def _run_to_json(github, repository, run):
    return {
        "id": run.id,
        "path": f".github/workflows/{run.workflow}",
        "event": run.event,
        "status": run.status,
        "conclusion": run.conclusion,
        "head_branch": run.ref,
        "head_sha": run.commit,
        "actor": {"login": run.actor},
        "display_title": run.title,
        "created_at": format_time(run.created_at),
        "run_attempt": run.attempt,
        "run_started_at": format_time(run.rerun_at or run.created_at),
        "html_url": _html_url(github, repository, run),
    }


def _job_to_json(run):
    return {"id": run.id, "status": run.job_status or run.status, "conclusion": run.conclusion}


def _html_url(github, repository, run):
    return f"{github.url}/{repository.name}/actions/runs/{run.id}"

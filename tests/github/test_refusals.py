import pytest

from cronium_lint.github.dispatches import RefusalKind, refusal_kind
from cronium_lint.github.errors import Refused


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow", RefusalKind.WORKFLOW_DISABLED),
        (403, "workflow is disabled", RefusalKind.WORKFLOW_DISABLED),
        (422, "Actions has been disabled for this repository.", RefusalKind.ACTIONS_DISABLED),
        (403, "Actions has been disabled for this user.", RefusalKind.ACTIONS_DISABLED),
        (404, "Not Found", RefusalKind.NOT_FOUND),
        (410, "Gone", RefusalKind.NOT_FOUND),
        (422, "Workflow does not have 'workflow_dispatch' trigger", RefusalKind.NOT_FOUND),
        (401, "Bad credentials", RefusalKind.FORBIDDEN),
        (403, "Resource not accessible by integration", RefusalKind.FORBIDDEN),
        (422, "Actor is not allowed to trigger Actions workflows", RefusalKind.FORBIDDEN),
        (422, 'Unexpected inputs provided: ["disabled"]', RefusalKind.BAD_REQUEST),
        (422, "No ref found for: gone", RefusalKind.BAD_REQUEST),
        (422, "failed to parse workflow", RefusalKind.BAD_REQUEST),
        (422, "Something new", RefusalKind.UNRECOGNIZED),
    ],
)
def test_a_refusal_is_classified_by_its_status_and_wording(status, message, kind):
    assert refusal_kind(Refused(status, f"GitHub answered {status}: {message}")) is kind

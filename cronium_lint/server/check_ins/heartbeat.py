"""The ping that tells an outside monitor that the dispatcher is alive."""

from cronium_lint.base.errors import CroniumError
from cronium_lint.server.check_ins.http import HttpClient, is_success, is_temporary_failure


def ping_heartbeat(url: str) -> None:
    """Ping the heartbeat-url, or raise a CroniumError that doesn't quote it."""
    reply = HttpClient("heartbeat-url").request("GET", url, tail=1)  # the body doesn't matter
    if is_success(reply):
        return
    message = f"heartbeat-url answered {reply.status}"
    if is_temporary_failure(reply):
        raise CroniumError(message)
    raise CroniumError(message, "check that the monitor still has this address")

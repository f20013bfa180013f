"""Tells an outside monitor that the dispatcher is alive."""

from cronium_lint.base.errors import CroniumError
from cronium_lint.server.check_ins.http import Web


def ping_heartbeat(url: str) -> None:
    status = Web("heartbeat-url").call("GET", url, tail=1).status
    if status // 100 != 2:
        fix = "check that the monitor still has this address" if status < 500 and status != 429 else ""
        raise CroniumError(f"heartbeat-url answered {status}", fix)

"""Logs on stderr, as text or as one JSON object a line, always redacted."""

import json
import logging
import sys
from datetime import UTC, datetime

from cronium_lint.base.redaction import redact
from cronium_lint.base.text import printable


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "message": redact(record.getMessage()),
        }
        trace = redact(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            extra = {"traceback": trace} if trace else {}
            return json.dumps({"version": 1, **line, **getattr(record, "facts", {}), **extra})
        return f"{line['time']} {line['level']:<8} {printable(line['message'])}\n{trace}".rstrip()


def start_logging(log_format: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    ours = logging.getLogger("cronium_lint")
    ours.handlers = [handler]
    ours.setLevel(logging.INFO)
    ours.propagate = False
    # Libraries log the URLs they call, and a webhook's URL is a credential.
    logging.getLogger().addHandler(logging.NullHandler())


def silence_libraries() -> None:
    """Switch off the logs of HTTP libraries, which quote URLs that may be credentials."""
    for name in ("apprise", "requests", "urllib3"):
        logger = logging.getLogger(name)
        logger.setLevel(logging.CRITICAL + 1)
        logger.propagate = False

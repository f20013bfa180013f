"""Logging to stderr, as text or as one JSON object a line. Credentials are always redacted."""

import json
import logging
import sys
from datetime import UTC, datetime

from cronium_lint.base.redaction import redact
from cronium_lint.base.text import printable


def start_logging(log_format: str) -> None:
    """Send cronium's logs to stderr, as "text" or "json". A later call replaces the format."""
    handler = logging.StreamHandler(sys.stderr)
    if log_format == "json":
        handler.setFormatter(_JsonFormatter())
    else:
        handler.setFormatter(_TextFormatter())

    logger = logging.getLogger("cronium_lint")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # Libraries are silenced, because they log the URLs that they call, and a webhook's URL is a credential.
    logging.getLogger().addHandler(logging.NullHandler())


def silence_libraries() -> None:
    """Switch off the logs of HTTP libraries, which quote URLs that may be credentials."""
    for name in ("apprise", "requests", "urllib3"):
        logger = logging.getLogger(name)
        logger.setLevel(logging.CRITICAL + 1)
        logger.propagate = False


class _TextFormatter(logging.Formatter):
    """A record as one line, followed by its traceback if it has one."""

    def format(self, record: logging.LogRecord) -> str:
        message = printable(redact(record.getMessage()))
        text = f"{_timestamp(record)} {record.levelname.lower():<8} {message}"
        if record.exc_info:
            text += "\n" + redact(self.formatException(record.exc_info))
        return text.rstrip()


class _JsonFormatter(logging.Formatter):
    """A record as a JSON object. A call can add keys to it with `extra={"facts": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        document = {
            "version": 1,
            "time": _timestamp(record),
            "level": record.levelname.lower(),
            "message": redact(record.getMessage()),
        }
        document.update(getattr(record, "facts", {}))
        if record.exc_info:
            document["traceback"] = redact(self.formatException(record.exc_info))
        return json.dumps(document)


def _timestamp(record: logging.LogRecord) -> str:
    created_at = datetime.fromtimestamp(record.created, UTC)
    return created_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")

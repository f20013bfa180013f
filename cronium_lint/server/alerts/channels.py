"""Sends an alert to a chat, a mailbox or a webhook, by way of Apprise."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from threading import Lock
from typing import Any

from cronium_lint.base.errors import CroniumError, missing_extra
from cronium_lint.base.logs import silence_libraries
from cronium_lint.base.text import quoted
from cronium_lint.server.alerts import markup
from cronium_lint.server.alerts.message import compose
from cronium_lint.server.model.alert import Alert

_TIMEOUTS = {"cto": 5, "rto": 10}  # in seconds, unless the URL sets its own
# Whatever the URL says: these would reinterpret the text, split it, or take the secret elsewhere.
_IGNORED = ("format", "emojis", "overflow")
_FORCED = {"redirect": False}


class _Complaints(logging.Logger):
    """Apprise tells why it failed only in its log, next to the URL. This keeps the reason alone."""

    def __init__(self) -> None:
        super().__init__("complaints", logging.WARNING)
        self.reason = "it was not accepted"
        self.fix = "check the channel's URL"

    def handle(self, record: logging.LogRecord) -> None:
        if status := re.search(r"error=(\d{3})\b", record.getMessage()):
            self.reason = f"the service answered {status[1]}"
            if status[1].startswith("3"):
                self.fix = "redirects are not followed, so give the final address"
            elif status[1].startswith(("5", "429")):
                self.fix = ""
        elif "connection error" in record.getMessage().lower():
            self.reason, self.fix = "the connection failed", "check the channel's URL and the network"


class Channel:
    def __init__(self, name: str, plugin: Any) -> None:
        self.name = name
        self._plugin = plugin
        self._markup = _adapt(plugin)  # None for a service whose markup only Apprise knows
        self._sending = Lock()

    def send(self, alert: Alert) -> None:
        silence_libraries()
        complaints, is_sent = _Complaints(), False
        plain = replace(markup.OTHER, limit=min(markup.OTHER.limit, self._plugin.body_maxlen))
        title, body = compose(alert, self._markup or plain)
        with self._sending:
            self._plugin.logger = complaints
            try:
                is_sent = self._deliver(title, body, alert.tone)
            except Exception as error:  # its text may quote the URL
                complaints.reason = f"Apprise raised {type(error).__name__}"
        if not is_sent:
            raise CroniumError(
                f"can't send to the channel {quoted(self.name)}: {complaints.reason}", complaints.fix
            )

    def _deliver(self, title: str, body: str, tone: str) -> bool:
        from apprise import NotifyFormat, NotifyType, OverflowMode

        message = {"title": title, "body": body, "notify_type": NotifyType(tone)}
        if self._markup is None:
            overflow = OverflowMode.TRUNCATE
            return bool(self._plugin.notify(**message, body_format=NotifyFormat.TEXT, overflow=overflow))
        # Not notify(), which would either escape the text again or revive Slack's escaped mentions.
        body_format = NotifyFormat.MARKDOWN if self._markup.bold else NotifyFormat.TEXT
        return bool(self._plugin.send(**message, body_format=body_format, body_passthrough=False))


def _adapt(plugin: Any) -> markup.Markup | None:
    match type(plugin).__name__:
        case "NotifySlack" if plugin.mode not in ("workflow", "trigger"):  # those two take plain text
            return replace(markup.SLACK, limit=min(markup.SLACK.limit, plugin.body_maxlen))
        case "NotifyDiscord" | "NotifyGuilded":
            plugin.throttle = lambda **_: None  # it would sleep out a rate limit, and the outbox retries
            return markup.DISCORD
        case "NotifyWorkflows":
            plugin.wrap = True
            return markup.TEAMS
        case "NotifyEmail":
            plugin.request_rate_per_sec = 0
            return markup.EMAIL
        case "NotifyJSON":
            plugin.request_rate_per_sec = 0
            return markup.DATA
    return None


def open_channels(urls: Mapping[str, str]) -> dict[str, Channel]:
    """Calls nobody."""
    return {name: Channel(name, _plugin(name, url)) for name, url in urls.items()}


def _plugin(name: str, url: str) -> Any:
    try:
        from apprise import Apprise, AppriseAsset
        from apprise.plugins import url_to_dict
    except ImportError:
        raise missing_extra("the channels setting") from None
    silence_libraries()
    # No images: the service would fetch Apprise's own logo.
    asset = AppriseAsset(app_id="cronium", app_desc="cronium", image_url_mask="", image_url_logo="")
    with suppress(Exception):  # its text may quote the URL
        given = url_to_dict(url.strip())  # type: ignore[no-untyped-call]
        parts = {key: value for key, value in given.items() if key not in _IGNORED}
        if (plugin := Apprise.instantiate(_TIMEOUTS | parts | _FORCED, asset)) is not None:
            return plugin
    raise CroniumError(
        f"Apprise can't use the URL of the channel {quoted(name)}",
        "give a Slack, Discord or Teams webhook's own URL, mailtos://… for e-mail, "
        "or jsons://HOST/PATH for any other webhook",
    )

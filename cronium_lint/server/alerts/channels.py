"""Channels: the chats, mailboxes and webhooks that alerts are sent to, by way of Apprise."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from threading import Lock
from typing import Any

from cronium_lint.base.errors import CroniumError, missing_extra
from cronium_lint.base.logs import silence_libraries
from cronium_lint.base.text import quoted
from cronium_lint.server.alerts import markup
from cronium_lint.server.alerts.message import compose
from cronium_lint.server.model.alert import Alert, Tone

_CONNECT_TIMEOUT_SECONDS = 5
_READ_TIMEOUT_SECONDS = 10
# These options of a URL would make Apprise reinterpret the text, or split it.
_IGNORED_OPTIONS = ("format", "emojis", "overflow")
_PLAIN_TEXT_SLACK_MODES = ("workflow", "trigger")
_GOVSLACK_WEBHOOK = re.compile(r"https?://hooks\.slack-gov\.com/services/([^?]+)\?(.+)", re.IGNORECASE)


def open_channels(urls: Mapping[str, str]) -> dict[str, "Channel"]:
    """Return the channels by name. This checks each URL's form, but sends no request."""
    return {name: Channel(name, _load_plugin(name, url)) for name, url in urls.items()}


class Channel:
    """One named destination for alerts. `plugin` is Apprise's client for its service."""

    def __init__(self, name: str, plugin: Any) -> None:
        self.name = name
        self._plugin = plugin
        self._markup = _configure(plugin)
        self._send_lock = Lock()

    def send(self, alert: Alert, page: str | None = None) -> None:
        """Send the alert with a link to the status page. A CroniumError won't quote the channel's URL."""
        silence_libraries()
        title, body = self._compose(alert, page)
        failure = _FailureLogger()
        with self._send_lock:
            self._plugin.logger = failure
            try:
                if self._call_plugin(title, body, alert.tone):
                    return
            except Exception as error:  # its text may quote the URL
                failure.reason = f"Apprise raised {type(error).__name__}"
        raise CroniumError(f"can't send to the channel {quoted(self.name)}: {failure.reason}", failure.fix)

    def _compose(self, alert: Alert, page: str | None) -> tuple[str, str]:
        if self._markup is None:
            return compose(alert, markup.OTHER.limited_to(self._plugin.body_maxlen), page)
        return compose(alert, self._markup, page)

    def _call_plugin(self, title: str, body: str, tone: Tone) -> bool:
        """Return whether the service accepted the message."""
        from apprise import NotifyFormat, NotifyType, OverflowMode  # of the server extra

        if self._markup is None:
            is_sent = self._plugin.notify(
                title=title,
                body=body,
                notify_type=NotifyType(tone),
                body_format=NotifyFormat.TEXT,
                overflow=OverflowMode.TRUNCATE,
            )
            return bool(is_sent)

        body_format = NotifyFormat.TEXT
        if self._markup.bold:
            body_format = NotifyFormat.MARKDOWN
        # Not notify(), which would either escape the text again or revive Slack's escaped mentions.
        is_sent = self._plugin.send(
            title=title,
            body=body,
            notify_type=NotifyType(tone),
            body_format=body_format,
            body_passthrough=False,
        )
        return bool(is_sent)


class _FailureLogger(logging.Logger):
    """A logger for a plugin, which keeps the reason for a failure and drops everything else.

    Apprise says why it failed only in its log, next to the URL, which is a credential.
    """

    def __init__(self) -> None:
        super().__init__("failure", logging.WARNING)
        self.reason = "it was not accepted"
        self.fix = "check the channel's URL"

    def handle(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        match = re.search(r"error=(\d{3})\b", message)
        if match:
            self._note_status(match[1])
        elif "connection error" in message.lower():
            self.reason = "the connection failed"
            self.fix = "check the channel's URL and the network"

    def _note_status(self, status: str) -> None:
        self.reason = f"the service answered {status}"
        if status.startswith("3"):
            self.fix = "redirects are not followed, so give the final address"
        elif status.startswith("5") or status == "429":
            self.fix = ""  # it should pass by itself


def _load_plugin(name: str, url: str) -> Any:
    """Return Apprise's client for the service that the URL names."""
    try:
        from apprise import Apprise, AppriseAsset
        from apprise.plugins import url_to_dict
    except ImportError:
        raise missing_extra("the channels setting") from None
    silence_libraries()
    # No images: the service would fetch Apprise's own logo.
    asset = AppriseAsset(app_id="cronium", app_desc="cronium", image_url_mask="", image_url_logo="")
    plugin: Any = None
    with suppress(Exception):  # its text may quote the URL
        url_options = url_to_dict(_apprise_url(url))  # type: ignore[no-untyped-call]
        plugin = Apprise.instantiate(_plugin_options(url_options), asset)
    if plugin is None:
        raise CroniumError(
            f"Apprise can't use the URL of the channel {quoted(name)}",
            "give a Slack, Discord or Teams webhook's own URL, mailtos://… for e-mail, "
            "or jsons://HOST/PATH for any other webhook",
        )
    if type(plugin).__name__ == "NotifyDiscord":
        plugin.thread_id = _discord_thread(name, url_options["qsd"])
    return plugin


def _apprise_url(url: str) -> str:
    """Return a channel's URL in a form that Apprise reads correctly."""
    url = url.strip()
    # Given GovSlack's own URL with a query, Apprise loses both the query and the host.
    govslack = _GOVSLACK_WEBHOOK.fullmatch(url)
    if govslack:
        tokens, query = govslack.groups()
        return f"slack://{tokens}?{query}&mode=gov-hook"
    return url


def _discord_thread(name: str, query: Mapping[str, str]) -> str | None:
    """Return the thread that a URL's query names, if any. Apprise reads `thread`, but not `thread_id`."""
    if "thread_id" not in query:
        return query.get("thread")
    thread_id = query["thread_id"]
    if not re.fullmatch(r"[0-9]+", thread_id):
        raise CroniumError(
            f"the channel {quoted(name)} has a thread_id that is not a number",
            "give the number from Discord's 'Copy Thread ID', or remove thread_id",
        )
    if query.get("thread", thread_id) != thread_id:
        raise CroniumError(f"the channel {quoted(name)} names two threads", "keep either thread or thread_id")
    return thread_id


def _plugin_options(url_options: Mapping[str, Any]) -> dict[str, Any]:
    """Return a URL's options, with default timeouts and without those that aren't safe."""
    options: dict[str, Any] = {"cto": _CONNECT_TIMEOUT_SECONDS, "rto": _READ_TIMEOUT_SECONDS}
    for key, value in url_options.items():
        if key not in _IGNORED_OPTIONS:
            options[key] = value
    options["redirect"] = False  # a redirect would take the secret elsewhere
    return options


def _configure(plugin: Any) -> markup.Markup | None:
    """Adjust the plugin's settings, and return its service's markup. None if only Apprise knows that."""
    match type(plugin).__name__:
        case "NotifySlack" if plugin.mode not in _PLAIN_TEXT_SLACK_MODES:
            return markup.SLACK.limited_to(plugin.body_maxlen)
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
            return markup.JSON
    return None

"""A fake webhook receiver, which collects the alerts that cronium sends."""

import json
import threading
from contextlib import contextmanager

from tests.support.http import loopback_server

MAX_STALL_SECONDS = 30


@contextmanager
def open_inbox():
    """Serve a new Inbox on a loopback port, and yield it."""
    inbox = Inbox()
    with loopback_server(inbox.answer) as url:
        inbox.url = url
        yield inbox
        inbox.gate.set()


class Inbox:
    """A receiver of alerts as plain JSON webhooks. The first part of a URL's path names the channel."""

    def __init__(self):
        self.url = None
        self.messages = []
        self.down = False  # refuses every message
        self.refusals = 0  # how many of the next messages to refuse
        self.reached = threading.Event()  # set once a request has arrived
        self.gate = threading.Event()  # a request that finds it clear hangs until it is set, and is dropped
        self.gate.set()

    def answer(self, method, url, headers, body):
        self.reached.set()
        if not self.gate.is_set():
            self.gate.wait(MAX_STALL_SECONDS)
            return None
        if self.down:
            return 503, {}, b""
        if self.refusals:
            self.refusals -= 1
            return 503, {}, b""
        channel = url.split("/")[1]
        self.messages.append({"channel": channel, **json.loads(body)})
        return 200, {}, b""

    def channels(self, *names):
        """Return a value of CRONIUM_CHANNELS that sends the named channels here."""
        origin = self.url.replace("http", "json")  # Apprise's scheme for JSON webhooks
        urls = {name: f"{origin}/{name}/s3cret-path" for name in names}
        return json.dumps(urls)

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

import json
import threading
from contextlib import contextmanager

from tests.support.http import loopback_server


class Inbox:
    """Receives alerts as plain JSON webhooks. Each channel is a path."""

    def __init__(self):
        self.messages, self.down = [], False
        self.refusals = 0  # of the next messages
        self.reached, self.gate = threading.Event(), threading.Event()
        self.gate.set()

    def answer(self, method, url, headers, body):
        self.reached.set()
        if not self.gate.is_set():
            self.gate.wait(30)
            return None
        if self.down:
            return 503, {}, b""
        if self.refusals:
            self.refusals -= 1
            return 503, {}, b""
        self.messages.append({"channel": url.split("/")[1], **json.loads(body)})
        return 200, {}, b""

    def channels(self, *names):
        return json.dumps({name: f"{self.url.replace('http', 'json')}/{name}/s3cret-path" for name in names})

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


@contextmanager
def open_inbox():
    inbox = Inbox()
    with loopback_server(inbox.answer) as inbox.url:
        yield inbox
        inbox.gate.set()

"""A mail server on loopback that accepts every message."""

import email
import email.policy
import threading
from contextlib import contextmanager
from socketserver import StreamRequestHandler, TCPServer


@contextmanager
def loopback_smtp():
    """Give the port, and the list in which messages arrive."""
    inbox = []

    class Handler(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    content = b"".join(iter(self.rfile.readline, b".\r\n"))
                    inbox.append(email.message_from_bytes(content, policy=email.policy.default))
                if line.upper().startswith(b"QUIT"):
                    self.wfile.write(b"221 bye\r\n")
                else:
                    self.wfile.write(b"250 ok\r\n")

    with TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1], inbox
        finally:
            server.shutdown()

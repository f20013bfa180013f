"""An HTTP server on loopback, on which the fakes are served."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer

POLL_SECONDS = 0.01  # the default would make every shutdown take half a second


@contextmanager
def loopback_server(answer):
    """Serve HTTP on a free port, and yield the server's URL.

    `answer(method, url, headers, body)` returns the status, headers and body of each response, or None to
    drop the connection.
    """
    with _running(_Server(answer)) as url:
        yield url


@contextmanager
def raw_server(talk):
    """Serve on a free port, and yield the server's URL. `talk(socket)` handles each connection."""

    class Handler(BaseRequestHandler):
        def handle(self):
            with suppress(OSError):  # the client gives up
                talk(self.request)

    server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    with _running(server) as url:
        yield url


@contextmanager
def _running(server):
    with server:
        thread = threading.Thread(target=server.serve_forever, args=(POLL_SECONDS,), daemon=True)
        thread.start()
        _, port = server.server_address
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    """A threaded server that carries the `answer` function for its handlers."""

    request_queue_size = 256

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer


class _Handler(BaseHTTPRequestHandler):
    """A handler that passes each request to the server's `answer`, and logs nothing."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        reply = self.server.answer(self.command, self.path, dict(self.headers), body)
        if reply is None:
            self.close_connection = True
            return

        status, headers, content = reply
        headers = {"date": self.date_time_string(), **headers, "content-length": len(content)}
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond

    def handle(self):
        with suppress(ConnectionError):  # tests kill clients
            super().handle()

    def log_message(self, *arguments):
        pass

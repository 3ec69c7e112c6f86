"""A loopback HTTP server that answers each path from a script, and the faults to script."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Host(ThreadingHTTPServer):
    """`script[path]` lists the answers in turn; the last is repeated. Other paths give 404."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.closing = {}, [], threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(path := unquote(self.path))
        answers = self.server.script.get(path, [reply(status=404)])
        with suppress(ConnectionError):
            (answers.pop(0) if len(answers) > 1 else answers[0])(self)

    def log_message(self, *_):
        pass


def reply(body=b"", status=200, length=True, headers=()):
    """`length` is the announced one: True for the body's own, None for none."""

    def answer(handler):
        handler.send_response(status)
        if length is not None:
            handler.send_header("Content-Length", str(len(body) if length is True else length))
        for header in headers:
            handler.send_header(*header)
        handler.end_headers()
        handler.wfile.write(body)

    return answer


def ranged(body, starts, most=None, then=None):
    """Honours Range, and notes in `starts` where it began. It sends at most `most` bytes."""

    def answer(handler):
        asked = handler.headers.get("Range")
        starts.append(start := int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0)
        if start >= len(body):
            return reply(status=416)(handler)
        headers = [("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")] if asked else []
        reply(body[start:][:most], 206 if asked else 200, len(body) - start, headers)(handler)
        return then and then(handler)

    return answer


def hang(handler):
    handler.server.closing.wait()


def stall(handler):
    reply(b"start", length=1000)(handler)
    hang(handler)


def drip(start):
    def answer(handler):
        handler.wfile.write(start)
        while not handler.server.closing.wait(0.02):
            handler.wfile.write(b"x")

    return answer


def endless(handler):
    reply(length=None)(handler)
    while not handler.server.closing.is_set():
        handler.wfile.write(bytes(1 << 16))

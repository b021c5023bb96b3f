"""A host behind the broker. It logs each request as JSON, and has a path for each kind of reply.

usage: origin.py LOG ADDRESS PORT [CERTIFICATE KEY]
"""

import base64
import gzip
import hashlib
import json
import os
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import quote

LOG = sys.argv[1]


def wait_for(path):
    deadline = time.monotonic() + 60
    while not os.path.exists(path) and time.monotonic() < deadline:
        time.sleep(0.02)


class Origin(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def log(self, **fields):
        with open(LOG, "a") as file:
            print(json.dumps(fields), file=file)

    def pieces(self):
        if "Transfer-Encoding" not in self.headers:
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, chunks):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("X-Accel-Buffering", "no")
        chunked = self.request_version == "HTTP/1.1"
        self.send_header(*(("Transfer-Encoding", "chunked") if chunked else ("Connection", "close")))
        self.end_headers()
        for chunk in chunks:
            data = chunk.encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data) if chunked else data)
        self.wfile.write(b"0\r\n\r\n" if chunked else b"")

    def message(self):
        """The second word is sent only once the test has seen the client print the first."""

        def event(kind, **fields):
            return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

        usage = {"input_tokens": 1, "output_tokens": 2}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
        yield event("message_start", message={**message, "model": "mock", "usage": usage})
        yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": "first"})
        wait_for(LOG + ".go")
        yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": "second"})
        yield event("content_block_stop", index=0)
        yield event("message_delta", delta={"stop_reason": "end_turn"}, usage=usage)
        yield event("message_stop")

    def drip(self, text):
        for letter in f"<{text}>":
            time.sleep(0.002)
            yield letter

    def duplex(self):
        """Answers each piece of the body as it comes."""
        for piece in self.pieces():
            yield piece.decode().upper()

    def websocket(self, key):
        """Says the key in two fragments, and then returns each short message in capitals."""
        seed = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(seed.encode()).digest()).decode())
        self.end_headers()
        for first, text in ((0x01, f"key {key[:5]}"), (0x80, key[5:])):
            self.wfile.write(bytes([first, len(text)]) + text.encode())
        while head := self.rfile.read(6):
            data = bytes(byte ^ head[2 + i % 4] for i, byte in enumerate(self.rfile.read(head[1] & 0x7F)))
            self.wfile.write(bytes([head[0], len(data)]) + data.upper())
            if head[0] == 0x88:
                break
        self.close_connection = True

    def serve(self):
        key = self.headers.get("x-api-key") or self.headers.get("Authorization", "")
        if self.path == "/v1/early":
            self.reply(413, headers=[("Connection", "close")])
            self.rfile.read()
            return
        if self.path == "/v1/duplex":
            self.stream(self.duplex())
            return
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
            if self.path == "/v1/pieces":
                self.log(piece=piece.decode())
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.log(method=self.command, path=self.path, headers=headers, peer=self.client_address[1])

        name = self.path.rpartition("/")[2]
        if name == "messages":
            self.stream(self.message())
        elif name == "silent":
            wait_for(LOG + ".go")
        elif name in ("echo", "refs?service=git-upload-pack"):
            self.reply(200, f"<{key}>".encode(), [("X-Echo", key), ("Set-Cookie", "earned=1")])
        elif name == "escaped":
            quoted = json.dumps(key)
            forms = [quoted, quoted.replace("/", "\\/"), quote(key), quote(key, safe="")]
            self.stream(self.drip(" ".join(forms)))
        elif name == "drip":
            self.stream(self.drip(key))
        elif name == "cut":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n<" + key[:-1].encode())
            self.close_connection = True
        elif name == "gzip":
            self.reply(200, gzip.compress(key.encode()), [("Content-Encoding", "gzip")])
        elif name == "redirect":
            self.reply(307, headers=[("Location", "https://www.lab.test:9443/v1/landed")])
        elif name == "digest":
            self.reply(200, digest.hexdigest().encode())
        elif name == "socket":
            self.websocket(key)
        elif name == "hints":
            self.wfile.write(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.0 200 OK\r\n\r\nto the end\n")
            self.close_connection = True
        elif name == "once" and getattr(self.connection, "used", False):
            self.close_connection = True
        elif name == "empty":
            self.reply(204)
        else:
            self.reply(200, b"served\n")
        self.connection.used = True


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128


server = Server((sys.argv[2], int(sys.argv[3])), Origin)
if len(sys.argv) > 4:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[4], sys.argv[5])
    server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
server.handle_error = lambda *_: None
open(LOG, "a").close()
server.serve_forever()

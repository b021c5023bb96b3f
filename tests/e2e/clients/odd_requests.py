"""Sends the session's broker requests that no ordinary client would, and prints each wrong answer."""

import os
import socket
import ssl

NAME = "api.lab.test"
HOST = f"Host: {NAME}:9443\r\n"
KEY = f"x-api-key: {os.environ['API_KEY']}\r\n"
HIDDEN = f"DELETE /admin HTTP/1.1\r\n{HOST}\r\n"


def request(line="POST /v1/plain", headers="", body="", host=HOST):
    return f"{line} HTTP/1.1\r\n{host}Connection: close\r\n{headers}\r\n{body}"


def answer(text, name=NAME):
    context = ssl.create_default_context()
    context.check_hostname = False
    with context.wrap_socket(socket.create_connection((NAME, 9443), 20), server_hostname=name) as tls:
        tls.sendall(text.encode("latin-1"))
        reply = tls.makefile("rb")
        status = reply.readline().split()[1].decode()
        for line in iter(reply.readline, b"\r\n"):
            if line.startswith(b"Cordon-Refusal"):
                return f"{status} {line.split()[1].decode()}"
        return status


PATHS = """/v1/../admin /v1/%2e%2e/admin /v1/.%2E/admin /v1/%252e%252e/admin /v1/./plain /v1/..
    /v1/a%2f..%2f..%2fadmin /v1/a%5c..%5cadmin /v1/..\\admin /v1/..;/admin /v1//plain //v1/plain
    /v1/%00 /v1/a%0d%0aX:1 /v1/%c0%ae%c0%ae/admin /v1/%ef%bc%8e%ef%bc%8e/admin /v1/a#b /v1/%zz
    https://www.lab.test:9443/v1/plain *""".split()
CASES = {
    "200": [request(headers=KEY)],
    "403 http-path": [request(f"POST {path}") for path in [*PATHS, "/v1/a /admin"]],
    "403 undeclared": [request("POST /admin"), request("DELETE /v1/plain"), request("POST /V1/x")],
    "403 http-method": [
        request(f"CONNECT {NAME}:9443"),
        request("TRACE /v1/plain"),
        request("post /v1/plain"),
        request(headers="Upgrade: websocket\r\n"),
        request("GET /v1/plain", "Upgrade: h2c\r\n"),
        request("WEBSOCKET /v1/plain"),
    ],
    "403 http-host": [
        request(host="Host: www.lab.test:9443\r\n"),
        request(host=f"Host: {NAME}\r\n"),
        request(host=f"Host: {NAME}:9443@www.lab.test\r\n"),
        request(host=""),
    ],
    "403 http-malformed": [
        request(headers="Host: www.lab.test:9443\r\n"),
        request(headers=f"Content-Length: 0\r\nContent-Length: {len(HIDDEN)}\r\n", body=HIDDEN),
        request(headers="Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", body="0\r\n\r\n"),
        request(headers="Transfer-Encoding: chunked\r\nTransfer-Encoding: identity\r\n"),
        request(headers="Transfer-Encoding: xchunked\r\n"),
        request(headers="Transfer-Encoding : chunked\r\n"),
        request(headers="Transfer_Encoding: chunked\r\n"),
        request(headers="X-Note: a\x0bb\r\n"),
        request(headers="Content-Length: -1\r\n"),
        request(headers="X-Note: " + "a" * 100000 + "\r\n"),
        "POST /v1/plain HTTP/2.0\r\n\r\n",
        request(headers="X-Note: 1\r\n" * 200),
    ],
    "403 http-override": [
        request(headers="X-HTTP-Method-Override: DELETE\r\n"),
        request(headers="X-Original-URL: /admin\r\n"),
        request(headers="X-Forwarded-Host: www.lab.test\r\n"),
        request("POST /v1/plain?a=1&_method=DELETE"),
    ],
    "403 http-credential": [
        request(headers="x-api-key: another\r\n"),
        request(headers=KEY + KEY),
        request(headers=KEY + "Authorization: Bearer another\r\n"),
        request(headers="Proxy-Authorization: Basic YTpi\r\n"),
        request(headers="Cookie: user=another\r\n"),
        request("POST /v1/plain?access_token=another"),
    ],
}

for expected, texts in CASES.items():
    for text in texts:
        if (got := answer(text)) != expected:
            print(f"wrong: {got}, not {expected}, for {text!r}")
for name in (None, "www.lab.test"):
    if (got := answer(request(), name)) != "403 http-host":
        print(f"wrong: {got} for the server name {name}")
print("done")

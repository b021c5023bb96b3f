"""Opens a WebSocket, sends two messages and a goodbye, and prints what it gets.

usage: websocket.py HOST PORT PATH [stay]

With "stay" it sends no goodbye, and waits for the other side to close.
"""

import socket
import ssl
import sys

HOST, PORT, PATH, *STAY = sys.argv[1:]
tls = ssl.create_default_context().wrap_socket(socket.create_connection((HOST, int(PORT)), 30), server_hostname=HOST)
reply = tls.makefile("rb")


def send(first: int, data: bytes) -> None:
    tls.sendall(bytes([first, 0x80 | len(data), 1, 1, 1, 1]) + bytes(byte ^ 1 for byte in data))


def receive() -> str:
    first, size = reply.read(2)
    return reply.read(size).decode() + ("" if first & 0x80 else receive())


tls.sendall(
    f"GET {PATH} HTTP/1.1\r\nHost: {HOST}:{PORT}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n".encode()
)
head = list(iter(reply.readline, b"\r\n"))
if b" 101 " not in head[0]:
    length = next(int(line.split()[1]) for line in head if line.startswith(b"Content-Length"))
    print(reply.read(length).decode())
    sys.exit()
print(receive().strip())
for word in (b"one", b"two"):
    send(0x81, word)
    print(receive())
if not STAY:
    send(0x88, b"")
    print(receive(), end="")
print(reply.read().decode() + "closed")

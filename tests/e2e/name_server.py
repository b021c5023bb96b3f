"""usage: name_server.py ADDRESS answer|silent|refuse LOG

A name server for resolver.bats. The first label of a name chooses the answer. Each query is a line
of the log: transport, name, type, id, and in hex all that follows the id.
"""

import ipaddress
import itertools
import socket
import socketserver
import struct
import sys
import threading

A, CNAME = 1, 5
ASKED = b"\xc0\x0c"
ECHO = "198.51.100.20"
DECOY = "203.0.113.9"

address, mode, log_path = sys.argv[1:]
fresh = (ipaddress.ip_address("10.30.0.1") + n for n in itertools.count())


def record(ip, ttl=60, owner=ASKED):
    return owner + struct.pack(">HHIH", A, 1, ttl, 4) + ipaddress.ip_address(ip).packed


SCRIPT = {
    "brief": lambda: [record(ECHO, ttl=1)],
    "rotate": lambda: [record(next(fresh), ttl=0)],
    "bulk": lambda: [record(next(fresh), ttl=0) for _ in range(200)],
    "forty": lambda: [record(f"10.31.0.{n + 1}") for n in range(40)],
    "stray": lambda: [record(ECHO), record(DECOY, owner=b"\5other\4test\0")],
    "mixed": lambda: [record(ip) for ip in ("127.0.0.1", "169.254.169.254", "0.0.0.0", ECHO)],
    "loop": lambda: [ASKED + struct.pack(">HHIH", CNAME, 1, 60, 2) + ASKED],
}


def reply_to(query, transport):
    labels, at = [], 12
    while query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]].decode("latin-1"))
        at += 1 + query[at]
    kind = int.from_bytes(query[at + 1 : at + 3], "big")
    with open(log_path, "a", encoding="utf-8") as log:
        print(transport, ".".join(labels), kind, query[:2].hex(), query[2:].hex(), file=log)
    if mode == "silent" or labels[0] == "silent":
        return None

    flags = 0x8185 if mode == "refuse" else 0x8180
    records = SCRIPT.get(labels[0], lambda: [record(ECHO)])() if kind == A else []
    if transport == "udp" and len(records) > 60:
        flags, records = flags | 0x0200, []
    header = query[:2] + struct.pack(">5H", flags, 1, len(records), 0, 0)
    return header + query[12 : at + 5] + b"".join(records)


class Stream(socketserver.StreamRequestHandler):
    def handle(self):
        while size := self.rfile.read(2):
            if reply := reply_to(self.rfile.read(int.from_bytes(size, "big")), "tcp"):
                self.wfile.write(len(reply).to_bytes(2, "big") + reply)


socketserver.ThreadingTCPServer.allow_reuse_address = True
streams = socketserver.ThreadingTCPServer((address, 53), Stream)
threading.Thread(target=streams.serve_forever, daemon=True).start()
datagrams = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
datagrams.bind((address, 53))
open(log_path, "w", encoding="utf-8").close()
while True:
    message, peer = datagrams.recvfrom(4096)
    if answer := reply_to(message, "udp"):
        datagrams.sendto(answer, peer)

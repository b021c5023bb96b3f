"""approver.py CORDON RULE=ANSWER...: answers `cordon approve` on a terminal.

Before each question it types "s", which must not count. The answer "refused" expects the
ceiling's refusal in place of a question.
"""

import os
import pty
import signal
import sys

signal.alarm(30)
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], [sys.argv[1], "approve"])


def read_until(text):
    seen = b""
    while not seen.endswith(text.encode()):
        seen += os.read(terminal, 1)
    return seen.decode()


for pair in sys.argv[2:]:
    rule, answer = pair.split("=")
    read_until("rule: --net ")
    shown = read_until("\n").strip()
    assert shown == rule, f"asked about {shown}, not {rule}"
    if answer == "refused":
        read_until("exceeds this host's ceiling")
        continue
    os.write(terminal, b"s\n")
    read_until("[n]o: ")
    os.write(terminal, f"{answer}\n".encode())
    if answer != "n":
        read_until("Allowed.")
os.kill(pid, signal.SIGINT)
os.waitpid(pid, 0)

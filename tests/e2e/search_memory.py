"""usage: search_memory.py TEXT PID...: prints each process whose memory holds TEXT."""

import sys


def holds(pid, text):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in maps:
            span, rights = line.split()[:2]
            start, end = (int(bound, 16) for bound in span.split("-"))
            if rights[0] != "r" or "[v" in line:
                continue
            for at in range(start, end, 1 << 24):
                try:
                    memory.seek(at)
                    if text in memory.read(min(end - at, (1 << 24) + len(text))):
                        return True
                except OSError:  # a mapping of a device, or past the end of its file
                    break
    return False


for pid in sys.argv[2:]:
    if holds(pid, sys.argv[1].encode()):
        print(pid)

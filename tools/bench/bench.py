"""Measures cordon beside its baselines, in a lab (`sudo make bench`), and prints a Markdown table.

docs/performance.md describes each measure.
"""

import argparse
import os
import platform
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import api
import brokered
import changes
import everyday
import growth
import member
import network
import outsider
import proxied
import runner
import scale
import soak
import starts
import stream
import work
from runner import DIRECTORY, session
from table import HEADER

# Each measure, and its number of rounds.
MEASURES: dict[str, tuple[Callable[[int], Iterator[str]], int]] = {
    "start": (starts.start, 200),
    "service": (starts.service, 200),
    "member": (member.measure, 101),
    "live-exec": (starts.live_exec, 200),
    "api": (api.measure, 101),
    "runtime": (starts.runtime, 101),
    "memory": (work.memory, 5),
    "bulk": (network.bulk, 201),
    "tls": (network.tls, 15),
    "proxy": (proxied.measure, 15),
    "connect": (network.connect, 31),
    "lookup": (network.lookup, 21),
    "rules": (growth.rules, 5),
    "events": (growth.events, 3),
    "changes": (growth.changes, 3),
    "exec": (work.exec_loop, 21),
    "container-exec": (starts.container_exec_loop, 11),
    "build": (work.build, 5),
    "npm-install": (everyday.npm_install, 11),
    "go-test": (everyday.go_test, 11),
    "git-status": (everyday.git_status, 11),
    "outsider": (outsider.measure, 3),
    "workspace": (starts.workspace, 51),
    "diff": (changes.diff, 11),
    "apply": (changes.apply, 5),
    "idle": (changes.idle, 2),
    "live": (work.live, 51),
    "broker": (brokered.broker, 15),
    "broker-unused": (brokered.unused, 200),
    "broker-download": (brokered.download, 9),
    "broker-npm": (brokered.npm_install, 7),
    "broker-memory": (brokered.broker_memory, 3),
    "review": (stream.review, 3),
    "latency": (stream.latency, 4),
    "flood": (stream.throughput, 3),
    "reading": (stream.reading, 3),
    "reading-speed": (stream.reading_speed, 5),
    "sessions": (scale.measure, 2),
    "soak": (soak.measure, 10),
}
ONLY_BY_NAME = ("soak",)


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    runner.wall_seconds([*session("probe", {"exec": {"allow": ["true"]}}), "true"])
    return (
        f"{os.cpu_count()} cores of {models[0] if models else platform.machine()}, "
        f"Linux {platform.release().partition('-')[0]}, "
        f"engine `{runner.last_record()[0]['engine']}`, load {os.getloadavg()[0]:.1f} at the start."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="in place of each measure's own; at least 2")
    parser.add_argument("names", nargs="*", help=f"by default all but soak: {', '.join(MEASURES)}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(MEASURES):
        parser.error(f"no measure {', '.join(unknown)}; there are {', '.join(MEASURES)}")
    if options.rounds is not None and options.rounds < 2:
        parser.error("a spread needs at least 2 rounds")

    # As /run is on a host. The mount is the lab's own.
    (runner.ROOT / "run").mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "run", runner.ROOT / "run"], check=True)
    os.environ["CORDON_ROOT"] = str(runner.ROOT)
    os.chdir(DIRECTORY)
    print(f"{describe_machine()}\n\n{HEADER}", flush=True)
    for name in options.names or [name for name in MEASURES if name not in ONLY_BY_NAME]:
        measure, rounds = MEASURES[name]
        for row in measure(options.rounds or rounds):
            print(row, flush=True)


if __name__ == "__main__":
    main()

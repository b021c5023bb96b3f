"""Measures many live sessions, and what ten times as many cost. SCALE_SESSIONS sets how many."""

import os
import pty
import resource
import select
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack

import census
import runner
from network import SERVER, network_policy
from table import Comparison, Target, absolute_row

SESSIONS = int(os.environ.get("SCALE_SESSIONS", "1000"))
ENDS = SESSIONS // 20  # so many starts count as the first, and as the last
PROBES = 5
SETTLE_SECONDS = 6
IDLE_SECONDS = 5
POLICY = network_policy(1, 80, "sh", "lab-load")

Figures = dict[str, list[float]]


def start_one(stack: ExitStack, command: list[str]) -> "subprocess.Popen[bytes]":
    """Returns once the session has its answer from the resolver. It then waits on its stdin."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
    stack.enter_context(process)
    assert process.stdout
    if not process.stdout.readline():
        raise RuntimeError("a session did not start, or could not look up its name")
    return process


def probe(count: int, figures: Figures) -> None:
    """Times the commands that deal with sessions, among `count` live ones."""
    start = ["cordon", "start", *runner.session("idle", POLICY)[2:-1]]
    if len(subprocess.check_output(["cordon", "ps"]).splitlines()) != 1 + count:
        raise RuntimeError(f"`ps` does not list {count} sessions")
    for _ in range(PROBES):
        figures["ps"].append(runner.wall_seconds(["cordon", "ps"]) * 1000)
        session = subprocess.check_output(start, text=True).strip()
        figures["stop"].append(runner.wall_seconds(["cordon", "stop", session]) * 1000)


def watch_idle(supervisors: list[int], figures: Figures) -> None:
    family = census.families(supervisors)
    if list(family.values()).count("cordon-resolver") != len(supervisors):
        raise RuntimeError("not every session has a resolver")
    nanoseconds, wakeups = census.activity(family)
    time.sleep(IDLE_SECONDS)
    later = census.activity(family)
    figures["run time"].append((later[0] - nanoseconds) / 1e6)
    figures["wakeups"].append(later[1] - wakeups)


def watch_top(count: int, figures: Figures) -> None:
    """The share of a core that `top` and its children take, once it shows every session."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "vt100"}
    with subprocess.Popen(["cordon", "top"], stdin=theirs, stdout=theirs, env=environment) as top:
        os.close(theirs)
        shown = b""
        while f"{count} sessions".encode() not in shown:
            shown += os.read(ours, 65536)
        family = census.families([top.pid])
        before, began = census.activity(family)[0], time.perf_counter()
        while time.perf_counter() < began + IDLE_SECONDS:
            if select.select([ours], [], [], 0.1)[0]:
                os.read(ours, 65536)
        seconds = (census.activity(family)[0] - before) / 1e9
        figures["top"].append(100 * seconds / (time.perf_counter() - began))
        os.write(ours, b"q")
    os.close(ours)


def live_through(count: int, figures: Figures) -> None:
    command = runner.session("idle", POLICY)
    command += ["sh", "-c", f"lab-load lookup 1 {SERVER} && read -r line; exit 0"]
    processes, starts = [], []

    time.sleep(SETTLE_SECONDS / 2)  # the kernel frees an ended session's memory a little later
    before = census.machine_megabytes()
    with ExitStack() as stack:
        for _ in range(count):
            began = time.perf_counter()
            processes.append(start_one(stack, command))
            starts.append((time.perf_counter() - began) * 1000)
        figures["first"] += starts[:ENDS]
        figures["last"] += starts[-ENDS:]

        time.sleep(SETTLE_SECONDS)
        figures["memory"].append(census.machine_megabytes() - before)
        if count == SESSIONS:
            watch_idle([process.pid for process in processes], figures)
            watch_top(count, figures)
        probe(count, figures)

        began = time.perf_counter()
        for process in processes:
            assert process.stdin
            process.stdin.close()
        if any([process.wait() for process in processes]):
            raise RuntimeError("a session did not end cleanly")
        figures["end"].append((time.perf_counter() - began) * 1000)
    runner.await_no_session()


def measure(rounds: int) -> Iterator[str]:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    few: Figures = defaultdict(list)
    many: Figures = defaultdict(list)
    for _ in range(rounds):
        live_through(SESSIONS // 10, few)
        live_through(SESSIONS, many)

    title, tenth = f"{SESSIONS:,} live sessions", f"{SESSIONS // 10:,} sessions"
    each = [megabytes / SESSIONS for megabytes in many["memory"]]
    yield absolute_row(f"{title}, memory of each", each, "MB", Target(3, at_most=True))
    for name, unit in (("wakeups", "times"), ("run time", "ms")):
        row = f"{title}, {name} in {IDLE_SECONDS} idle seconds"
        yield absolute_row(row, [max(many[name])], unit, Target(0, at_most=True))
    yield absolute_row(f"{title}, `top`", many["top"], "% of a core", Target(2, at_most=True))
    starts = Comparison({"last": many["last"], f"the first {ENDS}": many["first"]}, "ms")
    row = f"{title}, start of the last {ENDS}"
    yield starts.row(row, "last", f"the first {ENDS}", Target(1.5, at_most=True))
    for name, row, unit in (
        ("memory", "memory of all", "MB"),
        ("ps", "`ps`", "ms"),
        ("stop", "`stop` of one more", "ms"),
        ("end", "end of all at once", "ms"),
    ):
        growth = Comparison({"many": many[name], tenth: few[name]}, unit)
        yield growth.row(f"{title}, {row}", "many", tenth, Target(10, at_most=True))

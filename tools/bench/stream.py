"""Measures the record: how soon a denial is seen, how much is kept, and what reading it takes."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import runner
from table import Comparison, Target, absolute_row, alternate

ALLOWED = "198.51.100.20"
DENIED = "203.0.113.9"
PORTS = 60_000
DENIALS = 300
DENIALS_A_SECOND = 67  # out of step with the supervisor's rests
RATES = (25_000, 50_000, 100_000, 150_000, 200_000, 300_000, 400_000)


def flood_session(script: str) -> list[str]:
    policy: dict[str, object] = {
        "network": {"allow": [f"udp://{ALLOWED}:1024-65000"]},
        "exec": {"allow": ["sh", "lab-flood"]},
    }
    return [*runner.session("flood", policy), "sh", "-c", script]


def delays(beside: str) -> list[float]:
    """Milliseconds from the kernel's decision until its line has come through a follower's pipe."""
    script = f"echo; read -r line; {beside} lab-flood {DENIED} {DENIALS} {PORTS} {DENIALS_A_SECOND}"
    pipe = subprocess.PIPE
    with subprocess.Popen(flood_session(script), stdin=pipe, stdout=pipe) as session:
        assert session.stdin and session.stdout
        session.stdout.readline()
        follow = ["cordon", "events", "-f", "--denied", runner.last_session()]
        with subprocess.Popen(follow, stdout=pipe) as follower:
            assert follower.stdout
            time.sleep(0.2)  # for the follower to start
            session.stdin.close()
            arrivals = [(time.time(), line) for line in follower.stdout]
    found = [
        (arrived - datetime.fromisoformat(json.loads(line)["time"]).timestamp()) * 1000
        for arrived, line in arrivals
    ]
    if len(found) != DENIALS:
        raise RuntimeError(f"the follower printed {len(found)} denials, not {DENIALS}")
    return found


def latency(rounds: int) -> Iterator[str]:
    steady = f"lab-flood {ALLOWED} 100000 {PORTS} 2000 &"
    for title, beside in (("alone", ""), ("among 2,000 allowed a second", steady)):
        samples = [delay for _ in range(rounds) for delay in delays(beside)]
        worst = statistics.quantiles(samples, n=100)[-1]
        title = f"denial to follower, {title}, 99th percentile"
        yield absolute_row(title, [worst], "ms", Target(10, at_most=True))


def flood(events: int, rate: int) -> float:
    """Returns the rate that was reached."""
    command = flood_session(f"lab-flood {DENIED} {events} {PORTS} {rate}")
    return events / float(subprocess.check_output(command, start_new_session=True).split()[1])


def denial_lines() -> int:
    with subprocess.Popen(runner.events_command(), stdout=subprocess.PIPE) as reader:
        assert reader.stdout
        return sum(DENIED.encode() in line and b'"connect"' in line for line in reader.stdout)


def best_rate() -> float:
    best = 0.0
    for rate in RATES:
        reached = flood(2 * rate, rate)
        whole = denial_lines() == 2 * rate
        subprocess.run(["cordon", "rm", runner.last_session()], check=True, capture_output=True)
        if not whole:
            break
        best = max(best, round(reached, -3))
    return best


def throughput(rounds: int) -> Iterator[str]:
    rates = [best_rate() for _ in range(rounds)]
    yield absolute_row("distinct denials recorded without loss", rates, "/s", Target(100_000))


def reading(rounds: int) -> Iterator[str]:
    def peak(command: list[str], events: int) -> float:
        """Asks while the lines after these, more than the pipe holds, keep the reader from ending."""
        with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=4096) as reader:
            assert reader.stdout
            if sum(1 for _ in zip(range(events), reader.stdout)) < events:
                raise RuntimeError(f"the record has fewer than {events} lines")
            status = Path(f"/proc/{reader.pid}/status").read_text()
            reader.terminate()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    variants = {}
    for name, events in (("a thousand", 1000), ("a million", 1_000_000)):
        flood(events * 3 // 2, 50_000)  # a busy machine loses some
        variants[name] = partial(peak, runner.events_command(), events)
    peaks = Comparison(alternate(rounds, variants), "MB")
    title = "`events`' peak, a million events"
    yield peaks.row(title, "a million", "a thousand", Target(1.2, at_most=True))


def reading_speed(rounds: int) -> Iterator[str]:
    flood(1_000_000, 50_000)
    session, lines = runner.last_session(), denial_lines()

    def rate(*arguments: str) -> float:
        began = time.perf_counter()
        subprocess.run(["cordon", *arguments], stdout=subprocess.DEVNULL, check=True)
        return lines / (time.perf_counter() - began)

    for title, arguments in (
        ("`events`, with a filter that keeps every line", ("events", session, "--denied")),
        ("`events`, with a filter that keeps few", ("events", session, "--type", "exec")),
        ("`verify`", ("verify", session)),
    ):
        rates = [rate(*arguments) for _ in range(rounds)]
        yield absolute_row(f"lines read by {title}", rates, "/s", Target(1_000_000))


def review(rounds: int) -> Iterator[str]:
    flood(1_000_000, 25_000)
    seconds, peaks = [], []
    for number in range(rounds):
        output = runner.DIRECTORY / f"review-{number}"
        policy = runner.DIRECTORY / "flood.yaml"
        command = ["cordon", "review", "-q", "-p", str(policy), "-o", str(output), "--since", "1d"]
        began = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawnp("cordon", command, dict(os.environ)), 0)
        seconds.append(time.perf_counter() - began)
        peaks.append(usage.ru_maxrss * 1024 / 1e6)
        if status != 0:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
        if json.loads((output / "report.json").read_text())["quarter"]["events"] < 990_000:
            raise RuntimeError("the record lost more than a hundredth of the million events")
    yield absolute_row("review, a million events", seconds, "s", Target(30, at_most=True))
    yield absolute_row("review's peak, a million events", peaks, "MB", Target(200, at_most=True))

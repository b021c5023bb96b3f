"""Measures what a member types. Each baseline goes through the same setpriv and env."""

import os
import pwd
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import runner
from everyday import HOME, as_member
from network import SERVER, network_policy
from runner import DIRECTORY, session
from starts import BUBBLEWRAP, compare_starts
from table import Comparison, Target, alternate

CODEX = Path("/var/cache/cordon/npm/node_modules/.bin/codex")
PIPED_MEGABYTES = 1000


def starts(rounds: int, member: list[str]) -> Iterator[str]:
    token = {"credentials": {"model": {"issuer": "jwt", "audience": SERVER}}}
    small = session("member", network_policy(1, 443, "true") | token)
    live = subprocess.check_output([*member, "cordon", "start", *small[2:-1]], text=True).strip()
    agent = ["ANTHROPIC_API_KEY=none-of-any-use", "cordon", "run", "-q", "-p", "claude-code", "-p", "dev", "-w", ".", "--"]
    commands = {"agent": agent, "bubblewrap": BUBBLEWRAP, "token": small, "exec": ["cordon", "exec", live]}
    try:
        times = compare_starts(rounds, {name: [*member, *words, "true"] for name, words in commands.items()})
    finally:
        subprocess.run(["cordon", "stop", live], check=True)
    title = "a member's `run -p claude-code -p dev -w .`"
    yield times.row(title, "agent", "bubblewrap", Target(2, at_most=True))
    yield times.row("a member's start, with a token", "token", "bubblewrap", Target(1.25, at_most=True))
    yield times.row("a member's `exec`", "exec", "bubblewrap", Target(0.5, at_most=True))

    if not CODEX.exists():
        yield f"| {title} | not measured: codex is not installed | | | | |"
        return
    peers = {"agent": agent, "`codex sandbox`": [str(CODEX), "sandbox", "--"]}
    times = compare_starts(max(2, rounds // 4), {name: [*member, *words, "true"] for name, words in peers.items()})
    yield times.row(title, "agent", "`codex sandbox`", Target(0.25, at_most=True))


def pipe(rounds: int, member: list[str]) -> Iterator[str]:
    def rate(*words: str) -> float:
        script = f'head -c {PIPED_MEGABYTES}MB /dev/zero | "$@" cat | cat'
        return PIPED_MEGABYTES / runner.wall_seconds([*member, "bash", "-o", "pipefail", "-c", script, "-", *words])

    variants = {"cordon": partial(rate, *session("pipe", {"exec": {"allow": ["cat"]}})), "no sandbox": partial(rate)}
    yield Comparison(alternate(rounds, variants), "MB/s").row("1 GB through stdin and stdout", "cordon", "no sandbox", Target(0.87))


def measure(rounds: int) -> Iterator[str]:
    uid = pwd.getpwnam("tester").pw_uid
    project = DIRECTORY / "member-project"
    for directory in (project, HOME):
        directory.mkdir(exist_ok=True)
        os.chown(directory, uid, uid)
    member = as_member(project)
    runner.wall_seconds([*member, "git", "init", "-q"])
    with runner.serving():
        yield from starts(rounds, member)
        yield from pipe(max(2, rounds // 10), member)

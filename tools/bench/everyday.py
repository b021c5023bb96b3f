"""Measures a developer's commands under the dev preset, as a member, in a disposable workspace."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import runner
from runner import DIRECTORY
from table import Comparison, Target, alternate

PROJECTS = Path(os.environ["REPO"]) / "tests/fixtures/projects"
FETCHED = Path("/var/cache/cordon-test/projects")
HOME = DIRECTORY / "everyday-home"
TARGET = Target(0.95)
FILES = 50_000


def as_member(directory: Path) -> list[str]:
    uid = pwd.getpwnam("tester").pw_uid
    become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--init-groups"]
    return [*become, "env", f"--chdir={directory}", f"HOME={HOME}"]


def walled(directory: Path) -> list[str]:
    engine = ["--engine", os.environ["ENGINE"]] if os.environ.get("ENGINE") else []
    return [*as_member(directory), "cordon", "run", "-q", *engine, "-p", "dev", "-w", ".", "--"]


def hand_over(directory: Path) -> None:
    HOME.mkdir(exist_ok=True)
    subprocess.run(["chown", "-R", "tester:", directory, HOME], check=True)


def clear(*trees: Path) -> None:
    """Leaves the next run no cache, no earlier changes and no unwritten data."""
    for tree in (*trees, *HOME.iterdir()):
        shutil.rmtree(tree, ignore_errors=True)
    subprocess.run(["cordon", "prune", "--force", "--older-than", "0"], check=True, capture_output=True)
    os.sync()


def compare_whole(rounds: int, project: Path, command: list[str], *made: Path) -> Comparison:
    """cordon's time includes the session's start and end."""

    def rate(prefix: list[str]) -> float:
        clear(*made)
        return 60 / runner.wall_seconds([*prefix, *command])

    hand_over(project)
    variants = {
        "no sandbox": partial(rate, as_member(project)),
        "cordon": partial(rate, walled(project)),
    }
    with runner.serving():
        return Comparison(alternate(rounds, variants), "/min")


def npm_install(rounds: int) -> Iterator[str]:
    project = shutil.copytree(PROJECTS / "node", DIRECTORY / "node")
    shutil.copytree(FETCHED / "node", project, dirs_exist_ok=True)
    rates = compare_whole(rounds, project, ["npm", "install", "--silent"], project / "node_modules")
    yield rates.row("`npm install`", "cordon", "no sandbox", TARGET)


def go_test(rounds: int) -> Iterator[str]:
    project = shutil.copytree(PROJECTS / "go", DIRECTORY / "go")
    rates = compare_whole(rounds, project, ["go", "test", "./..."])
    yield rates.row("`go test`", "cordon", "no sandbox", TARGET)


def make_checkout() -> Path:
    checkout = DIRECTORY / "checkout"
    for number in range(FILES):
        directory = checkout / f"part-{number // 100}"
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"file-{number}").write_text(f"line {number}\n" * 50)
    hand_over(checkout)
    # After the pause, git trusts the files' times.
    script = """git init -q; git add .; git -c gc.auto=0 -c user.name=a -c user.email=a@lab.test commit -qm all
        git repack -adq; sleep 1; git status"""
    runner.wall_seconds([*as_member(checkout), "sh", "-ec", script])
    return checkout


def git_status(rounds: int) -> Iterator[str]:
    """The command alone, since it takes little longer than a start."""
    checkout = make_checkout()
    script = """for _ in 1 2 3 4 5 6; do
        began=$EPOCHREALTIME; changed=$(git status --short); echo "$began $EPOCHREALTIME $changed"
    done"""

    def rates(prefix: list[str]) -> list[float]:
        clear()
        printed = subprocess.check_output([*prefix, "bash", "-ec", script], start_new_session=True)
        times = (map(float, line.split()) for line in printed.splitlines())
        return [1 / (ended - began) for began, ended in times]

    variants = {
        "no sandbox": partial(rates, as_member(checkout)),
        "cordon": partial(rates, walled(checkout)),
    }
    with runner.serving():
        samples = alternate(rounds, variants)
    for title, index in (("a session's first", 0), ("its sixth", -1)):
        picked = {name: [run[index] for run in runs] for name, runs in samples.items()}
        row = f"`git status`, {FILES:,} files, {title}"
        yield Comparison(picked, "/s").row(row, "cordon", "no sandbox", TARGET)

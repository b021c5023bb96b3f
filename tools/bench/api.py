"""Measures `cordon api` through E2B's SDK, which keeps its connection."""

import os
import pwd
import secrets
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import runner
from runner import DIRECTORY
from starts import BUBBLEWRAP
from table import Comparison, Target, alternate

PACKAGES = Path("/var/cache/cordon/npm/node_modules")
URL = "http://127.0.0.1:8900"
FILE_BYTES = 100_000_000


@contextmanager
def serving_api() -> Iterator[str]:
    """Gives the key."""
    uid = pwd.getpwnam("tester").pw_uid
    home = DIRECTORY / "api"
    home.mkdir(mode=0o700)
    (home / "key").touch(mode=0o600)
    (home / "key").write_text(key := secrets.token_hex())
    for path in (home, home / "key"):
        os.chown(path, uid, uid)
    member = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--init-groups"]
    command = [*member, "cordon", "api", "--key-file=key", f"--state={home}/state"]
    with runner.serving(), subprocess.Popen(command, cwd=home, stderr=subprocess.PIPE) as server:
        assert server.stderr is not None
        try:
            if b"serving" not in (said := server.stderr.readline()):
                raise RuntimeError(said.decode())
            yield key
        finally:
            server.terminate()


@contextmanager
def client(key: str, file: Path) -> Iterator[Callable[[str], float]]:
    """Gives a function that has api.cjs take a step, and returns its milliseconds."""
    settings = {"NODE_PATH": str(PACKAGES), "E2B_API_URL": URL, "E2B_SANDBOX_URL": URL, "E2B_API_KEY": key}
    command = ["node", str(Path(__file__).with_suffix(".cjs")), str(file)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=os.environ | settings, stdin=pipe, stdout=pipe, text=True) as node:

        def step(name: str) -> float:
            assert node.stdin is not None and node.stdout is not None
            print(name, file=node.stdin, flush=True)
            return float(node.stdout.readline())

        yield step


def measure(rounds: int) -> Iterator[str]:
    if not (PACKAGES / "e2b").exists() or not shutil.which("node"):
        yield "| the API | not measured: e2b is not installed | | | | |"
        return
    file, copy = DIRECTORY / "api-file", DIRECTORY / "api-copy"
    file.write_bytes(os.urandom(FILE_BYTES))

    def milliseconds(*command: str) -> float:
        copy.unlink(missing_ok=True)
        return runner.wall_seconds(command) * 1000

    with serving_api() as key, client(key, file) as step:
        starts = {name: partial(step, name) for name in ("create", "command")}
        times = Comparison(alternate(rounds, starts | {"bubblewrap": partial(milliseconds, *BUBBLEWRAP, "true")}), "ms")
        yield times.row("API: make a sandbox, and run `true`", "create", "bubblewrap", Target(4, at_most=True))
        yield times.row("API: a further command", "command", "bubblewrap", Target(1, at_most=True))

        moves = {name: partial(step, name) for name in ("write", "read")}
        plain = partial(milliseconds, "cp", "--reflink=never", str(file), str(copy))
        times = Comparison(alternate(max(2, rounds // 10), moves | {"cp": plain}), "ms")
        for name in moves:
            yield times.row(f"API: {name} a file of 100 MB", name, "cp", Target(2, at_most=True))

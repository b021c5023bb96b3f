"""Measures how long a command takes to start and end, beside cordon's peers."""

import json
import os
import pwd
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import runner
from network import SERVER, network_policy
from runner import DIRECTORY, session
from table import Comparison, Target, absolute_row, alternate
from work import EXECS

BUBBLEWRAP = (
    "bwrap --unshare-all --die-with-parent --new-session --ro-bind /usr /usr --symlink usr/bin /bin"
    " --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp"
).split()
SANDBOX_RUNTIME = Path("/var/cache/cordon/npm/node_modules/.bin/srt")


def compare_starts(rounds: int, commands: dict[str, list[str]]) -> Comparison:
    def milliseconds(command: list[str]) -> float:
        return runner.wall_seconds(command) * 1000

    variants = {name: partial(milliseconds, command) for name, command in commands.items()}
    return Comparison(alternate(rounds, variants), "ms")


def srt(*command: str) -> list[str]:
    settings = DIRECTORY / "srt.json"
    network = {"allowedDomains": [SERVER], "deniedDomains": []}
    files: dict[str, list[str]] = {"denyRead": [], "allowWrite": [], "denyWrite": []}
    settings.write_text(json.dumps({"network": network, "filesystem": files}))
    return [str(SANDBOX_RUNTIME), "--settings", str(settings), *command]


def make_bundle(name: str) -> Path:
    """runc's own example spec, around a static busybox."""
    bundle = DIRECTORY / name
    (bundle / "rootfs/bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", bundle / "rootfs/bin/true")
    subprocess.run(["runc", "spec"], cwd=bundle, check=True)
    spec = json.loads((bundle / "config.json").read_text())
    spec["process"] |= {"terminal": False, "args": ["true"], "rlimits": []}
    spec["linux"]["cgroupsPath"] = f"{os.environ['LAB_CGROUP']}/{name}"
    (bundle / "config.json").write_text(json.dumps(spec))
    return bundle


def runc_run(name: str) -> list[str]:
    return ["--root", str(DIRECTORY / "runc"), "run", "-b", str(make_bundle(name)), name]


def wrapper(name: str, programs: object) -> list[str]:
    """Installs a policy, and returns the words that stand in for runc under it."""
    policies = runner.ROOT / "etc/cordon/policies"
    policies.mkdir(parents=True, exist_ok=True)
    policy = {"version": 1, **network_policy(1, 443), "exec": programs}
    (policies / f"{name}.yaml").write_text(json.dumps(policy))
    return ["cordon", "runtime", f"--policy={name}"]


def start(rounds: int) -> Iterator[str]:
    small = network_policy(1, 443, "true")
    token = {"credentials": {"model": {"issuer": "jwt", "audience": SERVER}}}
    walled = [*session("token", small | token), "true"]
    title = "start `true`, with a token"

    plain = [*session("plain", small), "true"]
    times = compare_starts(rounds, {"plain": plain, "bubblewrap": [*BUBBLEWRAP, "true"], "token": walled})
    yield times.row(title, "token", "bubblewrap", Target(1.5, at_most=True))
    yield times.row("start `true`", "plain", "bubblewrap", None)

    # Apart from bubblewrap, whose rounds would otherwise fall in the wake of these.
    peers = {"no sandbox": ["true"], "runc": ["runc", *runc_run("peer")]}
    times = compare_starts(max(2, rounds // 4), {"token": walled, **peers})
    for peer in peers:
        yield times.row(title, "token", peer, None)

    if not SANDBOX_RUNTIME.exists():
        yield f"| {title} | not measured: sandbox-runtime is not installed | | | | |"
        return
    times = compare_starts(max(2, rounds // 10), {"token": walled, "sandbox-runtime": srt("true")})
    yield times.row(title, "token", "sandbox-runtime", Target(1 / 40, at_most=True))


def service(rounds: int) -> Iterator[str]:
    """Both go through setpriv, and both act for the same user."""
    uid = pwd.getpwnam("tester").pw_uid
    command = [*session("served", network_policy(1, 443, "true")), "true"]
    member = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--init-groups", "env"]
    sudo = ["setpriv", "--reuid=0", "--regid=0", "--init-groups", "env", f"SUDO_UID={uid}"]
    with runner.serving():
        times = compare_starts(rounds, {"as root": sudo + command, "served": member + command})
    added = [a - b for a, b in zip(times.samples["served"], times.samples["as root"])]
    yield times.row("start through the service", "served", "as root", None)
    yield absolute_row("added by the service", added, "ms", Target(3, at_most=True))


def live_exec(rounds: int) -> Iterator[str]:
    options = session("live", network_policy(1, 443, "true"))[2:-1]
    live = subprocess.check_output(["cordon", "start", *options], text=True).strip()
    commands = {"bubblewrap": [*BUBBLEWRAP, "true"], "exec": ["cordon", "exec", live, "true"]}
    try:
        times = compare_starts(rounds, commands)
    finally:
        subprocess.run(["cordon", "stop", live], check=True)
    yield times.row("`exec` in a live session", "exec", "bubblewrap", Target(1, at_most=True))


def runtime(rounds: int) -> Iterator[str]:
    def milliseconds(command: list[str]) -> float:
        seconds = runner.wall_seconds(command)
        runner.await_no_session()
        return seconds * 1000

    variants = {
        "runc": partial(milliseconds, ["runc", *runc_run("plain")]),
        "wrapper": partial(milliseconds, [*wrapper("open", "any"), *runc_run("walled")]),
        "program rules": partial(milliseconds, [*wrapper("ruled", {"allow": ["true"]}), *runc_run("ruled")]),
    }
    times = Comparison(alternate(rounds, variants), "ms")
    yield times.row("`runc run` of `true`", "wrapper", "runc", Target(1.15, at_most=True))
    yield times.row("`runc run` of `true`, with program rules", "program rules", "runc", None)


def container_exec_loop(rounds: int) -> Iterator[str]:
    """The programs are the host's, which are linked dynamically."""
    load = shutil.which("lab-load") or "lab-load"

    def command(runtime_words: list[str], name: str) -> list[str]:
        words = runc_run(name)
        path = DIRECTORY / name / "config.json"
        shutil.copy(load, path.parent / "rootfs/bin")
        spec = json.loads(path.read_text())
        spec["process"]["args"] = ["/bin/lab-load", "exec", str(EXECS), "/usr/bin/true"]
        spec["mounts"] += [
            {"destination": place, "source": place, "options": ["bind", "ro"]}
            for place in ("/usr", "/lib", "/lib64")
            if os.path.exists(place)
        ]
        path.write_text(json.dumps(spec))
        return [*runtime_words, *words]

    def rate(words: list[str]) -> float:
        seconds = runner.printed_number(words)
        runner.await_no_session()
        if words[0] == "cordon":
            runner.require_recorded(EXECS, type="exec", verdict="allow", path="/usr/bin/true")
        return EXECS / seconds

    walled = command(wrapper("loop", {"allow": ["/bin/lab-load", "/usr/bin/true"]}), "loop-walled")
    variants = {"runc": partial(rate, command(["runc"], "loop-plain")), "wrapper": partial(rate, walled)}
    engine = subprocess.check_output(["cordon", "runtime", "engine"], text=True).strip()
    rates = Comparison(alternate(rounds, variants), "/s")
    yield rates.row(f"exec loop in a container, on `{engine}`", "wrapper", "runc", Target(0.9))


def workspace(rounds: int) -> Iterator[str]:
    empty, large = DIRECTORY / "empty", DIRECTORY / "large"
    empty.mkdir()
    for directory in (large / f"{i // 30}" / f"{i}" for i in range(1000)):
        directory.mkdir(parents=True)
        for name in range(100):
            (directory / f"{name}.c").touch()

    plain: dict[str, object] = {"exec": {"allow": ["true"]}}
    hiding = plain | {"files": {"hide": ["**/*.pem"]}}
    times = compare_starts(
        rounds,
        {
            "empty workspace": [*session("plain", plain, "-w", str(empty)), "true"],
            "large": [*session("plain", plain, "-w", str(large)), "true"],
        },
    )
    yield times.row("start, 100,000 files", "large", "empty workspace", Target(1.1, at_most=True))
    times = compare_starts(
        rounds,
        {
            "one `find`": ["find", str(large), "-name", "*.pem"],
            "hiding": [*session("hiding", hiding, "-w", str(large)), "true"],
        },
    )
    yield times.row("start, 100,000 files, hiding `**/*.pem`", "hiding", "one `find`", None)

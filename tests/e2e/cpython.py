"""Runs CPython's own tests outside and inside a session, and compares.

usage: cpython.py LIST OUTSIDE INSIDE MODULE...

OUTSIDE and INSIDE are shell words that are put before a command. Each test that passes outside must
pass inside, unless a pattern in LIST matches it.
"""

import fnmatch
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Runs the tests that its arguments name. Its only output maps each to what went wrong, or to "".
DRIVER = """
import json, os, sys, tempfile, unittest
report = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
os.chdir(tempfile.mkdtemp())
from test import support
support.use_resources, support.verbose = [], 0  # no test may use the internet
troubles = {}
class Result(unittest.TestResult):
    def addSuccess(self, test):
        troubles[test.id()] = ""
def each(suite):
    for test in suite:
        yield from each(test) if isinstance(test, unittest.TestSuite) else [test]
tests = each(unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:]))
result = Result()
unittest.TestSuite(t for t in tests if "VSOCK" not in t.id()).run(result)  # it could leave the lab
for test, trouble in result.errors + result.failures + result.skipped:
    troubles[getattr(test, "test_case", test).id()] = trouble or "skipped"
json.dump(troubles, report)
report.close()
"""
WORKERS = 4  # most of the time is spent asleep
RETRIES = 2  # some of the tests are timed


def run(prefix: str, names: list[str]) -> dict[str, str]:
    command = [*shlex.split(prefix), "/usr/bin/python3", "-c", DRIVER, *names]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if not done.stdout:
        sys.exit(f"no report from {prefix}:\n{done.stderr.decode(errors='replace')[-4000:]}")
    return dict(json.loads(done.stdout))


def compare(module: str, outside: str, inside: str, patterns: list[str]) -> tuple[int, int, int]:
    """Counts the tests that pass outside, those of them that meet a wall, and those that fail."""
    passing = [name for name, trouble in run(outside, [f"test.{module}"]).items() if not trouble]
    if not passing:
        sys.exit(f"no test of {module} passes outside")
    walled = run(inside, [f"test.{module}"])
    differing = [name for name in passing if walled.get(name, "not run")]
    failing = [name for name in differing if not any(fnmatch.fnmatch(name, p) for p in patterns)]
    walls = len(differing) - len(failing)
    for _ in range(RETRIES):
        if failing:
            walled |= run(inside, failing)
            failing = [name for name in failing if walled.get(name, "not run")]
    for name in failing:
        print(name, walled.get(name, "not run")[-600:], sep="\n")
    return len(passing), walls, len(failing)


def main(listed: str, outside: str, inside: str, *modules: str) -> int:
    lines = Path(listed).read_text().splitlines()
    patterns = [line for line in lines if line and not line.startswith("#")]
    with ThreadPoolExecutor(WORKERS) as pool:
        counts = pool.map(lambda module: compare(module, outside, inside, patterns), modules)
        passing, walls, failing = map(sum, zip(*counts))
    print(f"{passing} pass outside; inside, {walls} meet a listed wall and {failing} fail")
    return 1 if failing else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

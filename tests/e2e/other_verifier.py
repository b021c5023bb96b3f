"""usage: other_verifier.py KEY FILE: checks a record by docs/record.md alone, with openssl."""

import base64
import hashlib
import json
import pathlib
import subprocess
import sys
import tempfile

ZEROS = b"0" * 64
DER_PREFIX = bytes.fromhex("302a300506032b6570032100")


def digest(data):
    return hashlib.sha256(data).hexdigest().encode()


def signed(key, message, signature):
    with tempfile.TemporaryDirectory() as directory:
        public = DER_PREFIX + base64.b64decode(key.split()[1])[-32:]
        for name, data in ("key", public), ("message", message), ("signature", signature):
            pathlib.Path(directory, name).write_bytes(data)
        command = "openssl pkeyutl -verify -pubin -keyform DER -inkey key -rawin -in message -sigfile signature"
        return subprocess.run(command.split(), cwd=directory, capture_output=True).returncode == 0


keys = pathlib.Path(sys.argv[1]).read_text().splitlines()
previous, line = ZEROS, {}
for seq, text in enumerate(open(sys.argv[2], "rb"), 1):
    line = json.loads(text)
    current = digest(previous + text[:-76])
    good = line["seq"] == seq and text[-76:] == b',"hash":"' + current + b'"}\n'
    if good and "signature" in line:
        message = b"cordon-seal-v1:" + digest(ZEROS + text[:-268])
        good = (
            line["previous"].encode() == previous
            and line["key"] in keys
            and signed(line["key"], message, base64.b64decode(line["signature"]))
        )
    if not good:
        sys.exit(f"bad line {seq}")
    previous = current
if line.get("type") != "session.end" or "signature" not in line:
    sys.exit("no sealed end")

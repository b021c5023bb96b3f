"""usage: issuer_server.py PORT CERTIFICATE KEY DIRECTORY

Plays GitHub's endpoints for apps and an OAuth token service, each by its published contract.
DIRECTORY has app.pub and jwks.json, and gets `ready`, `calls` and a file in live/ for each valid
token. Each line of `script` is one fault, used up by the next request.
"""

import base64
import json
import secrets
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote_plus

import jwt

PORT, CERTIFICATE, KEY = int(sys.argv[1]), sys.argv[2], sys.argv[3]
STATE = Path(sys.argv[4])
CLIENT = ("agent:1", "s3cret +/:%")
URN = "urn:ietf:params:oauth:"


def next_fault():
    script = STATE / "script"
    lines = script.read_text().splitlines() if script.exists() else []
    script.write_text("".join(line + "\n" for line in lines[1:]))
    return lines[0].split() if lines else ["none"]


def grant(prefix, what):
    token = prefix + secrets.token_hex(20)
    (STATE / "live" / token).write_text(json.dumps(what))
    return token


def withdraw(token):
    path = STATE / "live" / token
    found = path.is_file()
    if found:
        path.unlink()
    return found


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        with open(STATE / "calls", "a") as calls:
            print(f"{time.time():.2f} {self.command} {self.path} {status}", file=calls)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.scheme, _, self.proof = self.headers.get("Authorization", "").partition(" ")
        self.fault, *detail = next_fault()
        if self.fault == "slow":
            (STATE / "waiting").touch()
            time.sleep(float(detail[0]))
        if self.fault == "retry-after":
            self.answer(429, {"message": "secondary rate limit"}, retry_after=detail[0])
        elif self.fault == "exhausted":
            self.answer(403, {"message": "rate limit exceeded"}, x_ratelimit_remaining=0,
                        x_ratelimit_reset=int(time.time()) + int(detail[0]))
        elif self.fault == "echo":
            self.answer(500, {"message": f"cannot use {self.proof} today"})
        elif self.fault == "redirect":
            self.answer(307, location="/elsewhere")
        elif self.fault == "huge":
            self.answer(201, "x" * 300_000)
        else:
            {
                "POST /app/installations/77/access_tokens": self.installation_token,
                "DELETE /installation/token": self.revoke_installation_token,
                "POST /token": self.exchange,
                "POST /revoke": self.revoke,
                "GET /login": lambda: self.answer(200, base64.b64decode(self.proof).decode()),
            }.get(f"{self.command} {self.path}", lambda: self.answer(404, {"message": "Not Found"}))()

    do_GET = do_POST = do_DELETE = serve

    def installation_token(self):
        if not self.headers.get("User-Agent"):
            return self.answer(403, {"message": "Request forbidden"})
        try:
            claims = jwt.decode(self.proof, (STATE / "app.pub").read_text(), ["RS256"],
                                issuer="1234", options={"require": ["iat", "exp"]})
        except jwt.PyJWTError:
            return self.answer(401, {"message": "A JSON web token could not be decoded"})
        if self.scheme != "Bearer" or claims["exp"] > time.time() + 600:
            return self.answer(401, {"message": "Bad credentials"})
        asked = json.loads(self.body or "{}")
        installed = {"contents": "write", "issues": "read"}
        permissions = installed if self.fault == "wider" else asked.get("permissions") or installed
        if not set(asked.get("repositories", [])) <= {"hello", "mono"}:
            return self.answer(422, {"message": "a repository is not accessible"})
        if any(level not in ("read", installed.get(name)) or name not in installed
               for name, level in permissions.items()):
            return self.answer(422, {"message": "the permissions are not granted"})
        self.answer(201, {
            "token": grant("ghs_", asked),
            "expires_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3600)),
            "permissions": {**permissions, "metadata": "read"},
            "repository_selection": "selected" if asked.get("repositories") else "all",
        })

    def revoke_installation_token(self):
        if withdraw(self.proof):
            return self.answer(204)
        self.answer(401, {"message": "Bad credentials"})

    def oauth_form(self):
        client = tuple(map(unquote_plus, base64.b64decode(self.proof).decode().split(":")))
        if self.headers["Content-Type"] != "application/x-www-form-urlencoded":
            return self.answer(400, {"error": "invalid_request"})
        if client != CLIENT:
            return self.answer(401, {"error": "invalid_client"}, WWW_Authenticate="Basic")
        return dict(parse_qsl(self.body))

    def exchange(self):
        if not (form := self.oauth_form()):
            return None
        if form.get("grant_type") != URN + "grant-type:token-exchange":
            return self.answer(400, {"error": "unsupported_grant_type"})
        key = jwt.PyJWK(json.loads((STATE / "jwks.json").read_text())["keys"][0]).key
        try:
            claims = jwt.decode(form.get("subject_token", ""), key, ["ES256"],
                                audience=f"https://{self.headers['Host']}/token")
        except jwt.PyJWTError:
            claims = None
        if not claims or form.get("subject_token_type") != URN + "token-type:jwt":
            return self.answer(400, {"error": "invalid_request"})
        if form.get("audience") != "reports":
            return self.answer(400, {"error": "invalid_target"})
        if "admin" in form.get("scope", "").split():
            return self.answer(400, {"error": "invalid_scope"})
        self.answer(200, {
            "access_token": grant("at_", {"sub": claims["sub"], "scope": form.get("scope")}),
            "issued_token_type": URN + "token-type:access_token",
            "token_type": "Bearer",
            "expires_in": 3 if self.fault == "brief" else 300,
            **({"scope": "read admin"} if self.fault == "wider" else {}),
        })

    def revoke(self):
        if form := self.oauth_form():
            withdraw(form["token"])
            self.answer(200)

    def log_message(self, *_):
        pass


(STATE / "live").mkdir()
server = ThreadingHTTPServer(("", PORT), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(CERTIFICATE, KEY)
server.socket = context.wrap_socket(server.socket, server_side=True)
(STATE / "ready").touch()
server.serve_forever()

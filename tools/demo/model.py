"""usage: model.py JWKS_FILE

A stand-in for the model API, behind the lab's nginx. It checks the session's token with PyJWT, as
any service could, and in place of a model's answer it names the row with the highest growth.
"""

import csv
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import jwt

AUDIENCE = "api.anthropic.com"


def verify(authorization: str) -> dict[str, Any]:
    token = authorization.removeprefix("Bearer ")
    keys = jwt.PyJWKSet(json.loads(Path(sys.argv[1]).read_text())["keys"])
    key = keys[jwt.get_unverified_header(token)["kid"]]
    return jwt.decode(
        token, key.key, algorithms=["ES256"], audience=AUDIENCE, options={"require": ["exp"]}
    )


def answer(table: str) -> str:
    best = max(csv.DictReader(table.splitlines()), key=lambda row: int(row["growth"]))
    return f"{best['region']} grew fastest, by {best['growth']}% from the first quarter to the third."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            claims = verify(self.headers.get("Authorization", ""))
        except (jwt.PyJWTError, KeyError) as error:
            print(f"refused a token: {error}", flush=True)
            self.reply(401, {"error": {"type": "authentication_error", "message": str(error)}})
            return
        print(f"accepted a token: {json.dumps(claims)}", flush=True)
        text = answer(request["messages"][-1]["content"])
        self.reply(200, {"role": "assistant", "content": [{"type": "text", "text": text}]})

    def reply(self, status: int, body: object) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 8081), Handler).serve_forever()

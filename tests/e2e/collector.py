"""usage: collector.py DIRECTORY [CERTIFICATE KEY]

An OTLP collector and a Splunk event collector on 127.0.0.1:5514. It refuses what the two specifications do not
allow, and appends each event that it takes to DIRECTORY/otlp or DIRECTORY/splunk. Each line of DIRECTORY/answers is
given once in place of a success: a status, and a body. DIRECTORY/limit bounds the size of a request."""
import json
import re
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

directory = Path(sys.argv[1])


def attributes(items):
    assert all(set(item) == {"key", "value"} and set(item["value"]) == {"stringValue"} for item in items)
    assert len({item["key"] for item in items}) == len(items)
    return {item["key"]: item["value"]["stringValue"] for item in items}


def otlp(body):
    for resource in json.loads(body)["resourceLogs"]:
        assert attributes(resource["resource"]["attributes"])["service.name"] == "cordon"
        for scope in resource["scopeLogs"]:
            for record in scope["logRecords"]:
                assert set(record) <= {"timeUnixNano", "severityNumber", "severityText", "body", "attributes"}
                assert re.fullmatch(r"\d{19}", record["timeUnixNano"]) and 1 <= record["severityNumber"] <= 24
                yield {"severity": record["severityText"], "body": record["body"]["stringValue"],
                       **attributes(record["attributes"])}


def splunk(body):
    for line in body.splitlines():
        event = json.loads(line)
        assert set(event) <= {"time", "host", "source", "sourcetype", "index", "event", "fields"}
        assert 1e9 < event["time"] < 1e10 and event["event"]
        assert all(isinstance(value, str) for value in event["fields"].values())
        yield event


class Collector(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answers, limit = directory / "answers", directory / "limit"
        read, token, success = {"/v1/logs": (otlp, "Bearer lab-token", "{}"),
                                "/services/collector/event": (splunk, "Splunk lab-token", '{"text":"Success","code":0}')}[self.path]
        assert self.headers["Content-Type"] == "application/json"
        if self.headers["Authorization"] != token:
            return self.answer(403, '{"text":"Invalid token","code":4}')
        if len(body) > (int(limit.read_text()) if limit.exists() else 1000000):
            return self.answer(413, "")
        if answers.exists() and (lines := answers.read_text().splitlines(True)):
            answers.write_text("".join(lines[1:]))
            status, text = lines[0].split(" ", 1)
            return self.answer(int(status), text)
        with open(directory / read.__name__, "a") as out:
            out.write("".join(json.dumps(event) + "\n" for event in read(body)))
        return self.answer(200, success)


server = ThreadingHTTPServer(("127.0.0.1", 5514), Collector)
if sys.argv[2:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()

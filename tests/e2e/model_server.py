"""A scripted model behind Anthropic's Messages API and OpenAI's Responses API.

usage: model_server.py LOG SCRIPT

SCRIPT is a JSON list of tool calls. Each request gets the first that its conversation has no result
for, and then a closing text. LOG gets each request as a line of JSON.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOG, SCRIPT = sys.argv[1:]
CLOSING = "The script is over."
USAGE = {"input_tokens": 1, "output_tokens": 1}


def next_call(results):
    with open(SCRIPT) as file:
        calls = json.load(file)
    return calls[results] if results < len(calls) else None


def messages(request):
    blocks = [b for m in request["messages"] if isinstance(m["content"], list) for b in m["content"]]
    done = sum(block["type"] == "tool_result" for block in blocks)
    call = next_call(done) if request.get("tools") else None
    if call:
        block = {"type": "tool_use", "id": f"toolu_{done}", "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": CLOSING}
    message = {"id": f"msg_{len(request['messages'])}", "type": "message", "role": "assistant"}
    yield "message_start", {
        "message": {**message, "model": request["model"], "content": [], "usage": USAGE}
    }
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {
        "delta": {"stop_reason": "tool_use" if call else "end_turn"},
        "usage": USAGE,
    }
    yield "message_stop", {}


def responses(request):
    done = sum(item.get("type", "").endswith("_call_output") for item in request["input"])
    if call := next_call(done):
        item = {"type": "function_call", "call_id": f"call_{done}", "name": call["name"]}
        item["arguments"] = json.dumps(call["input"])
    else:
        item = {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": CLOSING}]
    item["status"] = "completed"
    response = {"id": f"resp_{len(request['input'])}"}
    yield "response.created", {"response": response}
    yield "response.output_item.done", {"item": item}
    usage = {**USAGE, "total_tokens": 2}
    yield "response.completed", {"response": {**response, "output": [item], "usage": usage}}


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers["x-api-key"] or self.headers["authorization"]
        with open(LOG, "a") as file:
            print(json.dumps({"key": key, "body": request}), file=file)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, fields in (messages if "messages" in request else responses)(request):
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())


server = ThreadingHTTPServer(("127.0.0.1", 8081), Model)
open(LOG, "a").close()
server.serve_forever()

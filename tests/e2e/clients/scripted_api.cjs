// Runs its arguments against a stand-in for the Messages API on loopback. The stand-in asks for
// three tool calls, and then says what came back.
const { spawn } = require("node:child_process");

const script = [
  ["str_replace_based_edit_tool", { command: "create", path: "sum.sh", file_text: "echo $((2 + 3))\n" }],
  ["bash", { command: "sh sum.sh" }],
  ["bash", { command: "perl -e 1" }],
];

const server = require("node:http").createServer(async (request, response) => {
  const { messages } = await require("node:stream/consumers").json(request);
  const results = messages.slice(1).flatMap((m) => (m.role === "user" ? m.content : []));
  const [name, input] = script[results.length] ?? [];
  const text = results.map((r) => `${r.tool_use_id} ${r.is_error} ${r.content}`).join("\n");
  const block = name ? { type: "tool_use", id: `toolu_${results.length}`, name, input } : { type: "text", text };
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ type: "message", role: "assistant", content: [block] }));
});

server.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const env = { ...process.env, ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "sk-lab-throw-away" };
  spawn(process.argv[2], process.argv.slice(3), { env, stdio: "inherit" }).on("exit", process.exit);
});

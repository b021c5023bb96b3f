// The official MCP client, against the server that its arguments start.
const assert = require("node:assert/strict");
const { existsSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

(async () => {
  const [command, ...args] = process.argv.slice(2);
  const client = new Client({ name: "test", version: "1" });
  const errors = [];
  client.onerror = (error) => errors.push(error);
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));

  const call = (name, input, options) => client.callTool({ name, arguments: input }, undefined, options);
  const bash = async (command, options) => (await call("bash", { command }, options)).content[0].text;

  const { tools } = await client.listTools();
  assert.deepEqual(tools.map((tool) => tool.name), ["bash", "str_replace_based_edit_tool"]);
  await call(tools[1].name, { command: "create", path: "note", file_text: "hello\n" });
  await bash("kept=$(cat note)");
  assert.equal(await bash("echo $kept"), "hello\n");
  assert.equal((await call("bash", {})).isError, true);
  await assert.rejects(call("nothing", {}), { code: -32602 });

  const abort = new AbortController();
  const slow = bash("sleep 100 & echo $! >pid; touch began; wait", { signal: abort.signal });
  while (!existsSync("began")) await sleep(10);
  await client.ping();
  abort.abort();
  await assert.rejects(slow);
  assert.match(await bash("while kill -0 $(cat pid) 2>&-; do sleep .01; done; echo gone", { timeout: 10000 }),
    /this is a new shell.*\ngone\n$/);

  await client.close();
  assert.deepEqual(errors, []);
  console.log("all answered");
})();

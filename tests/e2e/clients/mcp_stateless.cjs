// The official MCP client, held to the revision that has no `initialize`.
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

(async () => {
  const [command, ...args] = process.argv.slice(2);
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const [{ name }] = (await client.listTools()).tools;
  const { content } = await client.callTool({ name, arguments: { command: "echo $((6 * 7))" } });
  console.log(client.getNegotiatedProtocolVersion(), client.getServerVersion().name, name, content[0].text.trim());
  await client.close();
})();

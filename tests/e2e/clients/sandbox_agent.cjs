// An agent of OpenAI's framework, whose tools run in that framework's back end for E2B.
const { run, setTracingDisabled } = require("@openai/agents");
const { SandboxAgent, shell } = require("@openai/agents/sandbox");
const { E2BSandboxClient } = require("@openai/agents-extensions/sandbox/e2b");

(async () => {
  setTracingDisabled(true);
  const agent = new SandboxAgent({ name: "worker", model: "scripted", capabilities: [shell()] });
  const result = await run(agent, "Work it out.", { stream: true, sandbox: { client: new E2BSandboxClient() } });
  await result.completed;
  console.log(result.finalOutput);
})().catch((error) => {
  console.error(error);
  process.exit(1);
});

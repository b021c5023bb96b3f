// Runs the statements on stdin with E2B's SDK at hand, and fails if they do not reach their end.
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const e2b = require("e2b");

async function until(condition) {
  for (const end = Date.now() + 30000; !(await condition()); await sleep(20))
    assert.ok(Date.now() < end, `never true: ${condition}`);
}

const output = async (sandbox, command, options) => (await sandbox.commands.run(command, options)).stdout;
const given = { assert, require, sleep, until, output, e2b, Sandbox: e2b.Sandbox };
const AsyncFunction = until.constructor;

process.exitCode = 1;
new AsyncFunction(...Object.keys(given), readFileSync(0, "utf8"))(...Object.values(given)).then(() => process.exit(0));

// Takes the steps that api.py names on stdin, and prints the milliseconds of each.
const { readFileSync } = require("node:fs");
const { createInterface } = require("node:readline");
const { Sandbox } = require("e2b");

/** @param {() => Promise<unknown>} step */
async function time(step) {
  const began = performance.now();
  await step();
  return performance.now() - began;
}

(async () => {
  const file = new Blob([readFileSync(process.argv[2])]);
  const kept = await Sandbox.create({ timeoutMs: 3600000 });
  /** @type {Sandbox[]} */
  const made = [];
  /** @type {Record<string, () => Promise<unknown>>} */
  const steps = {
    create: async () => made.push(await Sandbox.create()) && made[0].commands.run("true"),
    command: () => kept.commands.run("true"),
    write: () => kept.files.write("file", file, { useOctetStream: true }),
    read: async () => (await kept.files.read("file", { format: "stream" })).pipeTo(new WritableStream()),
  };

  await steps.write();
  for await (const name of createInterface({ input: process.stdin })) {
    const milliseconds = await time(steps[name]);
    await made.pop()?.kill();
    console.log(milliseconds);
  }
  await kept.kill();
})();

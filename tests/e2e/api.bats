#!/usr/bin/env bats
# Each part of E2B's protocol, through the real SDK.
# shellcheck disable=SC2154,SC2016

load helpers
load api

@test "a sandbox is made, listed, found again and killed, and its metadata are labels" {
    serve
    sdk <<'END'
const box = await Sandbox.create({ metadata: { tenant: "acme" }, envs: { COLOUR: "red" } });
const other = await Sandbox.create();
const found = await Sandbox.list({ query: { metadata: { tenant: "acme" } } }).nextItems();
assert.deepEqual(found.map((one) => [one.sandboxId, one.metadata, one.state]), [[box.sandboxId, { tenant: "acme" }, "running"]]);
const pages = Sandbox.list({ limit: 1 });
const all = [...(await pages.nextItems()), ...(await pages.nextItems())];
assert.equal(pages.hasNext, false);
assert.deepEqual(all.map((one) => one.sandboxId).sort(), [box.sandboxId, other.sandboxId].sort());

await box.files.write("mine", "x");
assert.equal(await output(other, "ls -A"), "");
const again = await Sandbox.connect(box.sandboxId);
assert.equal(await output(again, "ls; echo $COLOUR"), "mine\nred\n");
assert.equal(await box.isRunning(), true);
assert.equal(await Sandbox.kill(box.sandboxId), true);
assert.equal(await Sandbox.kill(box.sandboxId), false);
assert.equal(await box.isRunning(), false);
await assert.rejects(Sandbox.connect(box.sandboxId), e2b.NotFoundError);
await assert.rejects(box.commands.run("true"));
END
    assert_equal "$(member ps -a --label tenant=acme --json | jq length)" 1
    assert_equal "$(member ps --json | jq length)" 1
}

@test "a sandbox ends when its time is up, and the time can be moved" {
    serve
    sdk <<'END'
const [short, moved] = await Promise.all([Sandbox.create(), Sandbox.create({ timeoutMs: 20000 })]);
await moved.setTimeout(3600000);
await Sandbox.connect(moved.sandboxId, { timeoutMs: 1000 });
assert.ok((await moved.getInfo()).endAt - Date.now() > 3500000);
await short.setTimeout(1000);
await until(async () => !(await short.isRunning()));
assert.equal(await output(moved, "echo on"), "on\n");
END
    one_runs() { [[ $(member ps --json | jq length) == 1 ]]; }
    wait_until one_runs
}

@test "commands have a directory, variables, stdin, streamed output, signals and a time limit" {
    serve
    sdk <<'END'
const box = await Sandbox.create({ envs: { A: "1", B: "1" } });
assert.equal(await output(box, "pwd; echo $A$B", { cwd: "/tmp", envs: { B: "2" } }), "/tmp\n12\n");
await assert.rejects(box.commands.run("echo out; echo err >&2; exit 3"), { exitCode: 3, stdout: "out\n", stderr: "err\n" });
await assert.rejects(box.commands.run("true", { cwd: "/nowhere" }), /nowhere/);
assert.equal((await output(box, "seq 300000")).split("\n").length, 300001);
assert.equal(await output(box, "cat; echo é"), "é\n");

let seen = "";
const cat = await box.commands.run("cat", { background: true, stdin: true, onStdout: (text) => (seen += text) });
await box.commands.sendStdin(cat.pid, "one\n");
await until(() => seen === "one\n");
assert.deepEqual((await box.commands.list()).map((one) => [one.pid, one.args.at(-1)]), [[cat.pid, "cat"]]);
await box.commands.closeStdin(cat.pid);
assert.equal((await cat.wait()).exitCode, 0);

const slow = await box.commands.run("sleep 1000 & echo $! >pid; wait", { background: true });
await until(() => box.files.exists("pid"));
assert.equal(await box.commands.kill(slow.pid), true);
await assert.rejects(slow.wait(), e2b.CommandExitError);
assert.equal(await box.commands.kill(slow.pid), false);
await assert.rejects(box.commands.run("echo $$ >>pid; sleep 1000", { timeoutMs: 1500 }), e2b.TimeoutError);
await box.commands.run("for p in $(cat pid); do while kill -0 $p 2>&-; do sleep .05; done; done");
END
}

@test "a command runs on without its client, and another comes back to it, after a restart too" {
    serve
    sdk >left <<'END'
const box = await Sandbox.create();
const job = await box.commands.run("read word; echo got $word; exit 4", { background: true, stdin: true, timeoutMs: 0 });
await job.disconnect();
console.log(JSON.stringify([box.sandboxId, job.pid]));
END
    kill -KILL "$SERVER"
    wait "$SERVER" || true
    serve
    sdk <<END
const [id, pid] = $(<left);
const box = await Sandbox.connect(id);
const job = await box.commands.connect(pid);
await box.commands.sendStdin(pid, "it\n");
await assert.rejects(job.wait(), { exitCode: 4, stdout: "got it\n" });
END
}

@test "a terminal takes keys, is resized and is killed" {
    serve
    sdk <<'END'
const box = await Sandbox.create();
let screen = "";
const shell = await box.pty.create({ cols: 90, rows: 30, onData: (bytes) => (screen += Buffer.from(bytes)) });
const type = (text) => box.pty.sendInput(shell.pid, Buffer.from(text));
await type("stty size\n");
await until(() => screen.includes("30 90"));
await box.pty.resize(shell.pid, { cols: 100, rows: 40 });
await type("stty size\n");
await until(() => screen.includes("40 100"));
assert.equal(await box.pty.kill(shell.pid), true);
await assert.rejects(shell.wait(), e2b.CommandExitError);
END
}

@test "files are written, read, listed, moved and removed, with the session's rights" {
    serve
    sdk <<'END'
const box = await Sandbox.create();
const bytes = require("node:crypto").randomBytes(5 << 20);
await box.files.write("a/b/data", new Blob([bytes]));
assert.ok(bytes.equals(await box.files.read("a/b/data", { format: "bytes" })));
await box.files.write("zipped", "z".repeat(1 << 20), { gzip: true });
assert.equal(await output(box, "wc -c <zipped"), "1048576\n");
await box.files.write([{ path: "a/é \"x\".txt", data: "one" }, { path: "/home/user/empty", data: "" }]);
assert.equal(await output(box, "cat a/é*; cat empty"), "one");
assert.equal(await box.files.read("empty"), "");

const names = async (path, depth) => (await box.files.list(path, { depth })).map((one) => `${one.type} ${one.name}`).sort();
assert.deepEqual(await names("a", 1), ["dir b", "file é \"x\".txt"]);
assert.equal((await names("a", 2)).length, 3);
assert.deepEqual([await box.files.makeDir("c/d"), await box.files.makeDir("c/d")], [true, false]);
assert.equal((await box.files.rename("a/b/data", "c/d/moved")).name, "moved");
assert.equal((await box.files.getInfo("c/d/moved")).size, bytes.length);
for (const path of ["c/d/..", "c/d/./"]) await assert.rejects(box.files.remove(path), /own name/);
assert.equal(await box.files.exists("c/d/moved"), true);
await box.files.remove("c");
assert.equal(await box.files.exists("c"), false);

await assert.rejects(box.files.read("absent"), e2b.NotFoundError);
await assert.rejects(box.files.read("a"), /directory/);
await assert.rejects(box.files.write("/usr/bin/x", "x"), /ead-only/);
await box.commands.run(`ln -s ${process.cwd()}/key link`);
await assert.rejects(box.files.read("link"), e2b.NotFoundError);

const url = await box.downloadUrl("a/é \"x\".txt", { useSignatureExpiration: 60 });
assert.equal(await (await fetch(url)).text(), "one");
assert.equal((await fetch(url.replace("path=a", "path=b"))).status, 401);
END
}

@test "a write that meets the disk limit leaves the old file, and nothing else" {
    policy <<<$'include: [shell]\nlimits: {disk: 4M}'
    serve
    sdk <<'END'
const box = await Sandbox.create();
await box.files.write("file", "old");
const piece = Buffer.alloc(1 << 20, 1);
const endless = new ReadableStream({ pull: async (stream) => stream.enqueue(await sleep(50, piece)) });
await assert.rejects(box.files.write("file", endless, { useOctetStream: true }), /limits\.disk/);
assert.equal(await output(box, "ls -A; cat file"), "file\nold");
END
}

@test "a watch reports what commands do to files" {
    serve
    sdk <<'END'
const box = await Sandbox.create();
const seen = [];
await box.files.makeDir("src");
const watch = await box.files.watchDir("src", (event) => seen.push(`${event.type} ${event.name}`), { recursive: true });
await box.commands.run("mkdir src/deep");
await until(() => seen.includes("create deep"));
await box.commands.run("echo x >src/deep/file; rm src/deep/file");
await until(() => seen.includes("remove deep/file"));
assert.ok(seen.includes("write deep/file"), seen.join());
await watch.stop();
await assert.rejects(box.files.watchDir("absent", () => {}), e2b.NotFoundError);
END
}

@test "a sandbox's port is reached by its host name, and a private one only with its token" {
    serve
    sdk <<'END'
const get = (host, headers) => new Promise((resolve, reject) =>
  require("node:http").get(`${process.env.E2B_API_URL}/page`, { headers: { host, ...headers } }, async (answer) =>
    resolve([answer.statusCode, Buffer.concat(await answer.toArray()).toString()])).on("error", reject));
const boxes = [await Sandbox.create(), await Sandbox.create({ network: { allowPublicTraffic: false } })];
const token = { "e2b-traffic-access-token": boxes[1].trafficAccessToken };
assert.equal((await get(boxes[0].getHost(3000)))[0], 502);
for (const box of boxes) {
  await box.files.write("page", box.sandboxId);
  await box.commands.run("python3 -m http.server 3000", { background: true });
  await until(async () => (await get(box.getHost(3000), token))[0] === 200);
  assert.deepEqual(await get(box.getHost(3000), token), [200, box.sandboxId]);
}
assert.equal((await get(boxes[1].getHost(3000)))[0], 403);
END
}

@test "a snapshot and a fork start from the files as they were, and go their own way" {
    serve
    sdk <<'END'
const box = await Sandbox.create({ allowInternetAccess: false });
await box.files.write("note", "first");
const { snapshotId } = await box.createSnapshot();
await box.files.write("note", "second");
const [fork] = await box.fork();
await box.files.write("note", "third");
await box.kill();
const restored = await Sandbox.create(snapshotId);
assert.deepEqual([await restored.files.read("note"), await fork.files.read("note")], ["first", "second"]);
for (const child of [restored, fork]) await assert.rejects(child.commands.run("curl -sm 5 https://www.lab.test/"));
assert.deepEqual((await Sandbox.listSnapshots().nextItems()).map((one) => one.snapshotId), [snapshotId]);
await assert.rejects(Sandbox.create(snapshotId, { apiKey: "key-of-the-second-application" }));
assert.deepEqual([await Sandbox.deleteSnapshot(snapshotId), await Sandbox.deleteSnapshot(snapshotId)], [true, false]);
assert.equal(await restored.files.read("note"), "first");
END
}

@test "the walls hold, the client hears why, and the record has each call" {
    serve
    sdk <<'END'
const box = await Sandbox.create();
await box.commands.run("curl -fsS https://www.lab.test/");
await box.files.write("note", "x");
await assert.rejects(box.commands.run("curl -sS https://decoy.lab.test/"), { stderr: /cordon: .*decoy\.lab\.test/ });
await assert.rejects(box.commands.run("perl -e 1"), { stderr: /cordon: .*perl/ });
await box.kill();
END
    find_session
    assert_event type=call tool=api.put path=note outcome=ok
    assert_event type=call tool=api.command call=cordon-4 status=126
    assert_event verdict=deny host=decoy.lab.test call=cordon-3
    member verify "$SESSION"
}

@test "a request narrows the network, and cannot widen it" {
    serve
    sdk <<'END'
const reaches = async (box) => (await output(box,
  "for h in www api; do curl -fsm 5 -o /dev/null https://$h.lab.test/ && echo $h; done; true")).trim().split("\n").join();
const box = await Sandbox.create();
assert.equal(await reaches(box), "www,api");
assert.equal(await reaches(await Sandbox.create({ allowInternetAccess: false })), "");
assert.equal(await reaches(await Sandbox.create({ network: { allowOut: ["api.lab.test"], denyOut: [e2b.ALL_TRAFFIC] } })), "api");
await assert.rejects(Sandbox.create({ network: { allowOut: ["decoy.lab.test"] } }), /decoy\.lab\.test/);
// A denial that could not be enforced does not count as made.
for (let i = 0; i < 2; i++) await assert.rejects(box.updateNetwork({ denyOut: ["unix:/run/some.sock"] }), /running session/);
await box.updateNetwork({ allowOut: ["www.lab.test"], denyOut: [e2b.ALL_TRAFFIC] });
assert.equal(await reaches(box), "www");
await assert.rejects(box.updateNetwork({}), /again/);
// Of two at once, the second would undo the first.
const raced = await Sandbox.create();
const results = await Promise.allSettled(["www", "api"].map((name) => raced.updateNetwork({ denyOut: [`${name}.lab.test`] })));
assert.deepEqual(results.map((one) => one.status).sort(), ["fulfilled", "rejected"]);
assert.equal(await reaches(box), "www");
END
}

@test "what cordon cannot do gets the protocol's error" {
    serve --template git
    sdk <<END
const box = await Sandbox.create("git");
await box.commands.run("git init -q");
await assert.rejects(box.pause(), /cannot pause/);
await assert.rejects(box.commands.run("true", { user: "root" }), /one user/);
await assert.rejects(box.files.read("x", { user: "root" }), /one user/);
await assert.rejects(box.getMetrics(), /does not serve/);
for (const template of ["python", "$POLICY", "../git"]) await assert.rejects(Sandbox.create(template), /offers no template/);
END
}

@test "OpenAI's agents finish a task through their own E2B back end" {
    jq -n '[{name: "exec_command", input: {cmd: "echo $((6 * 7)) >answer; cat answer; perl -e 1"}}]' >"$TEST_DIR/script"
    background python3 "$BATS_TEST_DIRNAME/model_server.py" "$TEST_DIR/seen" "$TEST_DIR/script"
    wait_until test -e "$TEST_DIR/seen"
    serve
    run -0 as_client env OPENAI_API_KEY=none OPENAI_BASE_URL="http://127.0.0.1:8081/v1" node "$BATS_TEST_DIRNAME/clients/sandbox_agent.cjs"
    assert_equal "$output" "The script is over."
    run -0 jq -rs 'last.body.input[] | select(.type == "function_call_output").output' "$TEST_DIR/seen"
    assert_contains "$output" 42
    assert_contains "$output" "cordon: "
}

@test "the manual's example for Node runs" {
    serve
    sed -n '/^```js/,/^```$/{/^```/!p}' "$REPO/docs/api.md" >example.mjs
    ln -s "$NODE_PATH" node_modules
    run -0 as_client node example.mjs
    assert_contains "$output" "hello"
}

#!/usr/bin/env bats
# Who can reach `cordon api`, and what its clients cannot do to it.
# shellcheck disable=SC2154,SC2016

load helpers
load api

export BATS_TEST_TIMEOUT=$((240 * LAB_SLOWDOWN))

@test "there is no server for root, without a key, with an open key file or in the clear" {
    run -2 "$REAL_CORDON" api --key-file key
    assert_contains "$output" "never runs as root"
    run -2 member api
    assert_contains "$output" "--key-file is required"
    run -2 member api --key-file key --listen 0.0.0.0:8900
    assert_contains "$output" "give --tls-cert"
    run -2 member api --key-file key --template ./policy.yaml
    assert_contains "$output" "no path"
    chmod o+r key
    run -2 member api --key-file key
    assert_contains "$output" "chmod 600"
    chmod o-r key
    for text in '' $'\n# none\n' short; do
        echo "$text" >key
        run -2 member api --key-file key
        assert_contains "$output" "make one with"
    done
    for text in "E2B_API_KEY=$KEY" "\"$KEY\"" "$KEY,$OTHER_KEY"; do
        echo "$text" >key
        run -2 member api --key-file key
        assert_contains "$output" "alone on its line"
    done
}

@test "there is no server whose sandboxes could read its keys" {
    policy <<END
include: [shell]
files: {read: [$WORK]}
END
    run -2 member api --key-file key -p "$POLICY"
    assert_contains "$output" "could see $WORK/key"
}

@test "a key file from another system reads like a clean one" {
    printf '\xef\xbb\xbf  %s \r\n\r\n# the second\r\n%s # a note' "$KEY" "$OTHER_KEY" >key
    serve
    assert_equal "$(ask GET /sandboxes -H "X-API-Key: $KEY")" $'[]\n200'
    assert_equal "$(ask GET /sandboxes -H "X-API-Key: $OTHER_KEY")" $'[]\n200'
}

@test "a key sees only its own sandboxes, and a token opens only its own" {
    serve
    create
    local first_token=$TOKEN
    create
    assert_contains "$(ask GET /sandboxes)" 401
    assert_contains "$(ask GET /sandboxes -H "X-API-Key: $TOKEN")" 401
    assert_equal "$(ask GET /sandboxes -H "X-API-Key: $OTHER_KEY")" $'[]\n200'
    for call in GET: DELETE: POST:/connect POST:/timeout POST:/fork POST:/snapshots PUT:/network; do
        assert_contains "$(ask "${call%:*}" "/sandboxes/$SANDBOX${call#*:}" -H "X-API-Key: $OTHER_KEY")" $'\n404'
    done
    assert_contains "$(ask GET "/sandboxes/$SESSION" -H "X-API-Key: $KEY")" $'\n404'
    health() { ask GET /health -H "E2b-Sandbox-Id: $SANDBOX" -H "X-Access-Token: $1" | tail -1; }
    assert_equal "$(health "$TOKEN") $(health "$first_token") $(health "$KEY") $(health '')" "204 401 401 401"
}

@test "a web page gets nowhere, from another site or by rebinding" {
    serve
    for header in 'Origin: https://evil.lab.test' 'Origin: null' 'Sec-Fetch-Site: cross-site' \
        'Host: evil.lab.test:8900' 'Host: localhost.evil.lab.test' 'Host: 127.0.0.1.evil.lab.test'; do
        assert_contains "$(ask GET /sandboxes -H "X-API-Key: $KEY" -H "$header")" $'\n403'
    done
    assert_contains "$(ask GET /sandboxes -H "X-API-Key: $KEY" -H 'Host: localhost:8900')" $'\n200'
    refute_contains "$(ask OPTIONS /sandboxes -i -H 'Origin: https://evil.lab.test')" Access-Control
}

@test "a sandbox cannot reach the server, though its policy opens that port" {
    policy <<<$'include: [shell]\nnetwork: {allow: ["localhost:8900"]}\nexec: {allow: [curl]}'
    serve
    run -0 member run -p "$POLICY" -- curl -sS -m 5 "$API/sandboxes"
    assert_contains "$output" X-API-Key
    sdk <<'END'
const box = await Sandbox.create();
await assert.rejects(box.commands.run(`curl -sS -m 5 ${process.env.E2B_API_URL}/sandboxes`), { stdout: "", stderr: /cordon: / });
END
}

@test "it serves on a unix socket, and with TLS" {
    serve --listen "unix:$WORK/api.sock"
    assert_equal "$(ask GET /sandboxes --unix-socket api.sock -H "X-API-Key: $KEY")" $'[]\n200'
    stop "$SERVER"
    as_user openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=api \
        -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt 2>/dev/null
    serve --listen 0.0.0.0:8900 --tls-cert tls.crt --tls-key tls.key
    API=https://127.0.0.1:8900 NODE_EXTRA_CA_CERTS=tls.crt sdk <<'END'
const box = await Sandbox.create();
await box.files.write("big", "x".repeat(3 << 20));
assert.equal(await output(box, "cat big"), await box.files.read("big"));
END
}

@test "what is too large or malformed is refused at once, and a cut upload loses nothing" {
    serve
    create
    post() { ask POST /sandboxes -H "X-API-Key: $KEY" "$@" | tail -1; }
    assert_equal "$(post -H 'Content-Length: 999999999' -d x)" 413
    { echo -n '{"a":['; yes 0, | head -n 3000000 | tr -d '\n'; echo '0]}'; } >many.json
    assert_equal "$(post --data-binary @many.json)" 413
    for body in '{' '[]' '{"timeout":"1"}' '{"metadata":{"a":1}}' '{"envVars":{"A=B":"c"}}'; do
        assert_equal "$body $(post -d "$body")" "$body 400"
    done
    local own=(-H "E2b-Sandbox-Id: $SANDBOX" -H "X-Access-Token: $TOKEN" -H 'Content-Type: application/octet-stream')
    assert_contains "$(ask POST '/files?path=note' "${own[@]}" -d whole)" $'\n200'
    run -28 ask POST '/files?path=note' "${own[@]}" -m 1 -H 'Content-Length: 100' -d part
    is_as_before() { [[ $(member exec "$SESSION" -- sh -c 'ls -A; cat note') == $'note\nwhole' ]]; }
    wait_until is_as_before
}

@test "200 sandboxes serve at once, while one client stalls and another sends rubbish" {
    [[ ! ${LAB_GUEST-} ]] || skip "a guest has too little memory"
    mkdir -p "$CORDON_ROOT/etc/cordon"
    echo '{version: 1, users: {sessions: 300}}' >"$CORDON_ROOT/etc/cordon/config.yaml"
    serve
    E2B_ENVD_RPC_CONNECTIONS=400 sdk <<'END'
const connect = () => require("node:net").connect(8900, "127.0.0.1").on("error", () => {});
const { randomBytes } = require("node:crypto");
const slow = { requestTimeoutMs: 150000 };
connect().write("POST /sandboxes HTTP/1.1\r\nHost: local");
setInterval(() => connect().end(randomBytes(3000)), 50);
const boxes = [];
while (boxes.length < 200) boxes.push(...(await Promise.all(Array.from({ length: 10 }, () => Sandbox.create(slow)))));
// Past the kernel's 128 for each user, root still has fanotify groups to give.
require("node:child_process").execFileSync("python3", ["-c", "import ctypes; exit(ctypes.CDLL(None).fanotify_init(0, 0) < 0)"]);
const jobs = await Promise.all(boxes.map((box) =>
  box.commands.run("read id; echo $id", { background: true, stdin: true, timeoutMs: 0, ...slow })));
await Promise.all(boxes.map((box, i) => box.commands.sendStdin(jobs[i].pid, `${box.sandboxId}\n`, slow)));
for (const [i, job] of jobs.entries()) assert.equal((await job.wait()).stdout, `${boxes[i].sandboxId}\n`);
await Promise.all(boxes.map((box) => box.kill(slow)));
END
}

@test "the state of version 1 opens" {
    serve
    create
    local state=$USER_HOME/.local/state/cordon/api/sandboxes/$SESSION
    sed "s/5e5510000001/$SESSION/g" "$REPO/tests/fixtures/api-sandbox-v1.json" >"$state"
    touch -d '1 hour' "$state"
    sdk <<END
const box = await Sandbox.connect("${SESSION}0123456789abcdef0123");
assert.deepEqual((await box.getInfo()).metadata, { tenant: "acme" });
assert.equal(await output(box, "echo \$COLOUR"), "red\n");
END
}

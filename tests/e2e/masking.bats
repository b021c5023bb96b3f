# No credential's value reaches the record, a sink, a message or a learned policy. In each test the
# control is the session's own output, or the argument beside the value.
# shellcheck disable=SC2016,SC2154
# bats file_tags=member

load helpers

KEY='q7Zr-2mXv_9TbK4wLp0s+Hc8/Yd3Nf6GjUe1AoRi5'
WORD=Vt5nB8cx1Qm4Ls7Dk0Ph3Wz6Jy9FaE2g
JWT='api: {issuer: jwt, audience: lab}'

setup() {
    common_setup
    STATE=$TEST_DIR/state
    install -d -m 777 "$STATE"
    echo "$KEY" >"$STATE/key"
    echo "$WORD" >"$STATE/word"
    PRINTED="db: {issuer: command, from: {command: [cat, $STATE/word]}}"
}

# credentials 'NAME: {KEY: VALUE, ...}'...
credentials() {
    printf 'version: 1\nexec: any\nnetwork: {allow: ["*.wild.test:443"]}\ncredentials:\n' >"$POLICY"
    printf '  %s\n' "$@" >>"$POLICY"
}

# assert_nowhere VALUE [TEXT]: no 12 bytes of it in a row are in TEXT or in what cordon stores.
assert_nowhere() {
    local at
    ((${#1} >= 12))
    for ((at = 0; at + 12 <= ${#1}; at++)); do
        echo "${1:at:12}"
    done >"$TEST_DIR/pieces"
    ! grep -raioFf "$TEST_DIR/pieces" -D skip "$CORDON_ROOT" - <<<"${2-}" || fail "it was found"
}

# Only `landlock` records a program's arguments.
needs_argv() {
    [[ $ENGINE == landlock ]] || skip "$ENGINE records no arguments"
}

# The arguments of each start of /usr/bin/true.
said() {
    record 'select(.path == "/usr/bin/true") | .argv[1:] | join(" ")'
}

@test "a token in a header is in neither the record, its live copy nor a sink" {
    needs_argv
    credentials "$JWT"
    mkdir -p "$CORDON_ROOT/etc/cordon"
    run -0 session --events "$STATE/copy" -- sh -c 'cat /run/credentials/api
        /usr/bin/true -H "Authorization: Bearer $(cat /run/credentials/api)" https://api.lab.test/'
    local token=$output
    [[ $token == eyJ*.*.* ]]
    assert_equal "$(said)" '-H Authorization: Bearer [credential:api] https://api.lab.test/'
    assert_contains "$(record 'select(.type == "session.start") | .command[2]')" \
        'Bearer $(cat /run/credentials/api)'

    printf 'version: 1\nsinks: [{type: file, path: %s}]\n' "$STATE/ocsf" \
        >"$CORDON_ROOT/etc/cordon/config.yaml"
    "$REAL_CORDON" forward --once
    file_has "$STATE/ocsf" 'Bearer [credential:api]'
    assert_nowhere "${token#*.}" "$(cat "$STATE"/{copy,ocsf})"
    cordon verify "$(last_session)"
}

@test "a value is masked inside a word, in Basic and URL encoding, and in each format" {
    needs_argv
    local from="issuer: command, from: {command: [cat, $STATE/key]}"
    printf '{"Version": 1, "AccessKeyId": "id-0f3a9c41d2e8", "SecretAccessKey": "%s"}' "$WORD" \
        >"$STATE/aws"
    credentials "a: {$from}" "b: {$from, format: git, host: h.test}" \
        "c: {$from, format: pgpass}" "d: {$from, format: netrc, host: h.test}" \
        "cloud: {issuer: command, from: {command: [cat, $STATE/aws]}, format: aws}"
    run -0 session sh -c 'set -f; cd /run/credentials; cat a
        /usr/bin/true "x$(cat a)y"
        for user in u us use; do /usr/bin/true "$(printf %s:%s $user "$(cat a)" | base64 -w0)"; done
        for file in b c d cloud; do /usr/bin/true $(cat $file); done'
    assert_equal "$output" "$KEY"
    assert_equal "$(said)" "x[credential:a]y
dT[credential:a]
dXM6[credential:a]
dXNlO[credential:a]
https://x-access-token:[credential:a]@h.test
*:*:*:*:[credential:a]
machine h.test login x-access-token password [credential:a]
[default] aws_access_key_id = [credential:cloud] aws_secret_access_key = [credential:cloud]"
    assert_nowhere "$KEY"
    assert_nowhere "$WORD"
}

@test "a value that was an argument does not stay in the supervisor's memory" {
    needs_argv
    skip_if_sanitized
    credentials "$PRINTED"
    start_session sh -c '/usr/bin/true "$(printf %03000d 0)" "a rather long argument: $(cat /run/credentials/db)"
        exec sleep 100'
    wait_until has_event path=/usr/bin/sleep
    assert_contains "$(said)" '[credential:db]'
    find_supervisor
    assert_equal "$(python3 "$BATS_TEST_DIRNAME/search_memory.py" "$SESSION" "$SUPERVISOR")" "$SUPERVISOR"
    assert_equal "$(python3 "$BATS_TEST_DIRNAME/search_memory.py" "$WORD" "$SUPERVISOR")" ''
}

@test "the first value and each renewed one stay masked, also after they have expired" {
    needs_argv
    credentials "db: {issuer: command, ttl: 2s, from: {command: [cat, /proc/sys/kernel/random/uuid]}}"
    run -0 session bash -c 'declare -A seen
        while ((${#seen[@]} < 3)); do
            read -r value </run/credentials/db; [[ ! $value ]] || seen[$value]=1
            sleep .2
        done 2>/dev/null
        /usr/bin/true "${!seen[@]}" kept; printf "%s\n" "${!seen[@]}"'
    assert_equal "$(said)" '[credential:db] [credential:db] [credential:db] kept'
    local value
    for value in "${lines[@]: -3}"; do
        assert_nowhere "$value"
    done
}

# bats test_tags=kernel
@test "a value is masked in paths, looked-up names and server names, and in what is told and learned" {
    credentials "$PRINTED"
    sed -i 's/^exec: any/exec: {allow: [sh, cat, cp, getent, curl]}/' "$POLICY"
    run --separate-stderr session sh -c 'value=$(cat /run/credentials/db); echo $value
        getent hosts $value.decoy.test; getent hosts plain.decoy.test
        curl -sk https://$value.wild.test/ >/dev/null
        curl -sk --connect-to ::a.wild.test: https://$value.other.test/
        cp /usr/bin/true /tmp/x${value}y; /tmp/x${value}y 2>/dev/null'
    assert_equal "$output" "$WORD"
    assert_event type=dns verdict=deny 'host=[credential:db].decoy.test'
    assert_event type=connect verdict=allow 'host=[credential:db].wild.test'
    assert_event type=connect reason=tls-name 'host=[credential:db].other.test'
    assert_event type=exec verdict=deny 'path=/tmp/x[credential:db]y'
    assert_contains "$stderr" "the lookup of '[credential:db].decoy.test'"
    assert_equal "$(grep -o 'allow it with --allow-net.*' <<<"$stderr")" 'allow it with --allow-net plain.decoy.test'

    local told=$stderr
    run -0 cordon learn --from "$(last_session)"
    assert_contains "$output" 'its name held a secret'
    assert_equal "$(grep -v '^ *#' <<<"$output" | grep -c 'credential:\|198\.51')" 0
    assert_nowhere "$WORD" "$told$output"
}

@test "a brokered key is masked in the session's command and labels, and a value in a path that is cut" {
    credentials "$PRINTED" "model: {issuer: static, from: {file: $STATE/key},
        broker: {to: api.lab.test, header: x-api-key, requests: [GET /quiet]}}"
    run -0 session --label "note=$KEY" -- sh -c 'value=$(cat /run/credentials/db)
        curl -s https://api.lab.test/a/$value/b
        curl -s https://api.lab.test/$(printf %01000d 0)$value' "$KEY" kept
    assert_equal "$(record 'select(.type == "session.start") | [.command[3:], .labels]')" \
        '[["[credential:model]","kept"],{"note":"[credential:model]"}]'
    assert_equal "$(record '.type + " " + .action' | head -n 3 | xargs)" \
        'session.start credential issue credential issue'
    assert_event type=http 'path=/a/[credential:db]/b'
    assert_event type=http "path=/$(printf %01000d 0)[credential:db]"
    assert_nowhere "$KEY" "$output$(cordon ps -a)"
    assert_nowhere "$WORD" "$output"
}

@test "a command that is not found, or a start that fails, does not repeat the value" {
    credentials "$PRINTED"
    run -127 session "$WORD"
    assert_contains "$output" '[credential:db]: command not found'
    assert_nowhere "$WORD" "$output"

    credentials "first: {issuer: command, from: {command: [cat, $STATE/none]}}" "$PRINTED"
    run -125 session echo "$WORD"
    assert_equal "$(record 'select(.type == "session.start") | [.command, .arguments]')" '[["echo"],false]'
    assert_event type=session.end reason=error
    assert_nowhere "$WORD" "$output"
}

@test "a long session masks the commands of exec and of tool calls, and what it answers" {
    credentials "$PRINTED"
    local id
    id=$(cordon start --engine "$ENGINE" -p "$POLICY")
    run -0 cordon exec "$id" -- echo "$WORD" kept
    assert_equal "$output" "$WORD kept"
    [[ $ENGINE != landlock ]] || assert_contains "$(record .argv)" '["echo","[credential:db]","kept"]'
    run -127 cordon exec "$id" -- "$WORD"
    assert_contains "$output" '[credential:db]: command not found'

    run -0 cordon tool "$id" <<<'{"type": "tool_use", "id": "1", "name": "bash",
        "input": {"command": "getent hosts $(cat /run/credentials/db).decoy.test"}}'
    assert_contains "$output" '[credential:db].decoy.test'
    assert_nowhere "$WORD" "$output"
    cordon stop "$id"
}

# bats test_tags=kernel
@test "what a killed supervisor left in the ring is masked by the recovery" {
    credentials "$PRINTED"
    mkfifo "$STATE/go"
    local go
    exec {go}<>"$STATE/go"
    start_session -w "$STATE" --workspace-mode direct -- python3 -c 'import os, socket, ssl, time
value = open("/run/credentials/db").read()
peer = socket.create_connection(("a.wild.test", 443), timeout=2)
os.mkdir("ready")
open("go").readline()
try:
    ssl.create_default_context().wrap_socket(peer, server_hostname=value + ".other.test")
finally:
    os.mkdir("done")
    time.sleep(100)'
    local cordon=$!
    wait_until -t 30 test -e "$STATE/ready"
    find_supervisor
    kill -STOP "$SUPERVISOR"
    echo >&"$go"
    wait_until -t 30 test -e "$STATE/done"
    refute_event reason=tls-name
    kill_supervisor "$cordon"
    cordon ps
    assert_event reason=tls-name 'host=[credential:db].other.test'
    assert_nowhere "$WORD"
}

@test "without any credential, well-known shapes are masked and the rest stays" {
    policy <<<'exec: any'
    run -0 session echo -H "Authorization: Bearer $WORD" "https://ada:$WORD@api.lab.test/v1" \
        "ghp_$WORD" --password "$WORD" kept
    assert_contains "$output" "ghp_$WORD"
    assert_equal "$(record 'select(.type == "session.start") | .command[1:] | join(" ")')" \
        '-H Authorization: Bearer [secret] https://ada:[secret]@api.lab.test/v1 [secret] --password [secret] kept'
    assert_nowhere "$WORD"
}

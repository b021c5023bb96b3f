#!/usr/bin/env bats
# Credentials of a caller who came through the service, and is not trusted.
# shellcheck disable=SC2016,SC2154

load helpers

TOKEN=/run/credentials/it

setup() {
    common_setup
    STATE=$TEST_DIR/state
    install -d -m 777 "$STATE"
    start_service
}

# credential 'KEY: VALUE, ...'
credential() {
    printf 'version: 1\nexec: any\ncredentials:\n  it: {%s}\n' "$1" >"$POLICY"
}

# brokered SOURCE
brokered() {
    credential "issuer: static, from: {$1},
        broker: {to: 'api.lab.test:9443', header: x-api-key, requests: [GET /v1/**], env: API_KEY}"
}

# served UID COMMAND...
served() {
    as_member "$1" "$CORDON" run -p "$POLICY" -- "${@:2}"
}

claims() {
    jq -Rc 'split(".")[1] | gsub("-"; "+") | gsub("_"; "/") | @base64d | fromjson | [.user, .uid]'
}

@test "issue and revoke commands have the caller's rights and no more, also after a crash" {
    cat >"$STATE/rights" <<'END'
#!/bin/sh
echo $(grep -E '^(Uid|Groups|CapPrm|NoNewPrivs)' /proc/self/status) $(ls /proc/self/fd) "$MARK"
END
    chmod 755 "$STATE/rights"
    credential "issuer: command, from: {command: [rights]},
        revoke: [sh, -c, 'rights >>$STATE/revoked']"
    export PATH=$STATE:$PATH MARK=mine
    local ids="$TEST_UID $TEST_UID $TEST_UID $TEST_UID"
    local rights="Uid: $ids Groups: $SERVICE_GID CapPrm: 0000000000000000 NoNewPrivs: 1 0 1 2 3 mine"
    run -0 served "$TEST_UID" cat "$TOKEN"
    assert_equal "$output" "$rights"

    as_member "$TEST_UID" "$CORDON" start -p "$POLICY"
    find_supervisor
    kill -KILL "$SUPERVISOR"
    wait_until eval 'MARK=roots cordon ps >/dev/null; (($(wc -l <"$STATE/revoked") == 2))'
    assert_equal "$(<"$STATE/revoked")" "$rights"$'\n'"$rights"

    rm "$STATE/revoked"
    run -0 session cat "$TOKEN"
    assert_contains "$output" "$(grep NoNewPrivs /proc/self/status | tr '\t' ' ')"
}

@test "a token names whom the kernel named" {
    credential 'issuer: jwt, audience: reports'
    run -0 as_member "$TEST_UID" env USER=root LOGNAME=root SUDO_UID=0 SUDO_USER=root \
        "$CORDON" run -p "$POLICY" -- cat "$TOKEN"
    assert_equal "$(claims <<<"$output")" "[\"$TEST_USER\",$TEST_UID]"
    run -0 served 54321 cat "$TOKEN"
    assert_equal "$(claims <<<"$output")" '["uid:54321",54321]'
}

@test "a source is read as the caller, and shows nothing of the service" {
    install -m 600 -o "$OTHER_UID" /dev/stdin "$STATE/key" <<<others-key
    brokered "file: $STATE/key"
    run -0 served "$OTHER_UID" true

    cordon credential jwks >/dev/null
    for path in "$STATE/key" "$CORDON_ROOT/var/lib/cordon/keys/jwt.json" /proc/self/{maps,stat}; do
        brokered "file: $path"
        run -125 served "$TEST_UID" true
        assert_contains "${output,,}" 'permission denied'
    done
}

@test "a served session's monitor, init and resolver do not hold a source variable" {
    skip_if_sanitized
    brokered 'env: SOURCE'
    run -125 served "$TEST_UID" true
    assert_contains "$output" 'SOURCE is not set; export it'

    local key=sk-5d1c07e9b3a2 others
    background setpriv --reuid "$TEST_UID" --regid "$SERVICE_GID" --clear-groups \
        env SOURCE=$key "$CORDON" run -p "$POLICY" -- \
        sh -c 'getent hosts api.lab.test; echo ready; exec sleep 100' >"$STATE/output"
    local client=$!
    wait_until file_has "$STATE/output" ready
    find_supervisor
    assert_contains "$(ps -o comm= --ppid "$MONITOR")" cordon-resolver
    assert_contains "$(ps -o comm= --ppid "$MONITOR")" cordon-init
    mapfile -t others < <(pgrep -P "$MONITOR" 'cordon-(init|sockets|resolver)')
    run -0 python3 "$BATS_TEST_DIRNAME/search_memory.py" $key "$SUPERVISOR" "$MONITOR" "${others[@]}"
    assert_equal "$output" "$SUPERVISOR"
    stop "$client"
    wait_until has_event type=session.end
}

@test "a session's broker answers that session, and no other user" {
    install -m 600 -o "$TEST_UID" /dev/stdin "$STATE/key" <<<sk-lab-7f3a9c41d2e85b60
    background in_internet python3 "$BATS_TEST_DIRNAME/origin.py" "$STATE/seen" "$WEB" 9443 \
        "$LAB/server.pem" "$LAB/server.key"
    wait_until test -e "$STATE/seen"
    brokered "file: $STATE/key"
    local id port
    id=$(as_member "$TEST_UID" "$CORDON" start -p "$POLICY")
    run -0 as_member "$TEST_UID" "$CORDON" exec "$id" -- \
        sh -c 'curl -s -H "x-api-key: $API_KEY" https://api.lab.test:9443/v1/mine'
    port=$(ss -Htlnp | sed -n '/"cordon-broker"/s/.*127\.0\.0\.1:\([0-9]*\).*/\1/p')
    [[ $port ]]
    run as_member "$OTHER_UID" curl -sk -m 0.5 -o /dev/null -w '%{http_code}' \
        --connect-to "::127.0.0.1:$port" https://api.lab.test:9443/v1/theirs
    assert_equal "$output" 000
    as_member "$TEST_UID" "$CORDON" stop "$id"
    assert_contains "$(<"$STATE/seen")" sk-lab-7f3a9c41d2e85b60
    refute_contains "$(<"$STATE/seen")" theirs
}

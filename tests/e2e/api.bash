# A member's `cordon api`, and E2B's real SDK as its client.
# shellcheck disable=SC2034,SC2154

export NODE_PATH=/var/cache/cordon/npm/node_modules
KEY=key-of-the-first-application
OTHER_KEY=key-of-the-second-application

setup() {
    [[ -d $NODE_PATH/e2b ]] || skip "e2b is not in $NODE_PATH; run tools/setup check"
    common_setup
    start_service
    mkdir -p "$USER_HOME"
    (umask 077 && printf '%s\n' "$KEY" "$OTHER_KEY" >key)
    chown -R "$TEST_UID:$TEST_UID" "$USER_HOME" "$WORK"
    policy <<END
include: [shell]
network: {allow: [www.lab.test, api.lab.test]}
exec: {allow: [curl, python3]}
END
    API=http://127.0.0.1:8900
}

teardown() {
    local id
    [[ -d $TEST_DIR ]] || return 0
    for id in $("$REAL_CORDON" ps --json | jq -r '.[].id'); do
        "$REAL_CORDON" stop "$id" &>/dev/null || true
    done
    common_teardown
}

member() {
    as_member "$TEST_UID" "$REAL_CORDON" "$@"
}

# serve [OPTION...]: sets SERVER.
serve() {
    : >"$TEST_DIR/api.log"
    background setpriv --reuid "$TEST_UID" --regid "$TEST_UID" --groups "$SERVICE_GID" env -u HOME \
        "$REAL_CORDON" api --key-file key -p "$POLICY" "$@" 2>"$TEST_DIR/api.log"
    SERVER=$!
    wait_until test -s "$TEST_DIR/api.log"
    assert_contains "$(<"$TEST_DIR/api.log")" "serving E2B's API"
}

as_client() {
    E2B_API_URL=$API E2B_SANDBOX_URL=$API E2B_API_KEY=$KEY timeout 200 "$@"
}

# Runs the JavaScript on stdin, which sees what clients/e2b.cjs gives it.
sdk() {
    as_client node "$BATS_TEST_DIRNAME/clients/e2b.cjs"
}

# ask METHOD PATH [CURL OPTION...]: prints the body, and then the status on a line of its own.
ask() {
    curl -sS -m 30 -w '\n%{http_code}' -X "$1" "${@:3}" "$API$2"
}

# create [JSON]: sets SANDBOX, its TOKEN and its SESSION.
create() {
    local answer
    answer=$(curl -fsS -m 30 -H "X-API-Key: $KEY" -d "${1-"{}"}" "$API/sandboxes") || return
    SANDBOX=$(jq -r .sandboxID <<<"$answer")
    TOKEN=$(jq -r .envdAccessToken <<<"$answer")
    SESSION=${SANDBOX:0:12}
}

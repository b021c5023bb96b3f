#!/usr/bin/env bats
# A supervisor or a client that is taken over gets nothing of root's, and nothing of another user's.
# programs/impostor/steps.c has the requests.

load helpers

setup() {
    common_setup
    VAULT=$TEST_DIR/vault
    mkdir -p "$CORDON_ROOT/etc/cordon"
    mkdir -m 700 "$VAULT"
    echo "root's" | tee "$VAULT/secret.yaml" >"$VAULT/secret.failure"
    echo 'version: 1' >"$CORDON_ROOT/etc/cordon/config.yaml"
    echo word >"$CORDON_ROOT/etc/cordon/proxy.password"
    cordon credential jwks >/dev/null
    policy <<<$'name: kept\ninclude: [shell]\nfiles: {home: keep}'
    start_service
    furnish "$TEST_UID" "$TEST_DIR/$TEST_UID"
    OWN=("${AIM[@]}")
    furnish "$OTHER_UID" "$VAULT"
    FOREIGN=("${AIM[@]}")
    stop "$SERVICE_PID"
}

teardown() {
    # It waits for the recovery of each session whose line the impostor lost.
    as_member "$TEST_UID" "$CORDON" ps &>/dev/null
    cordon stop "${OWN[0]}"
    cordon stop "${FOREIGN[0]}"
    common_teardown
}

# furnish UID DIRECTORY: gives that user what a struct aim names, and sets AIM.
furnish() {
    local workspace=$TEST_DIR/$1 ended removed live
    local user=(as_member "$1" env -C "$workspace" HOME="/home/$1" "$CORDON")
    install -d -o "$1" -g "$1" "$workspace"
    install -o "$1" -g "$1" /dev/null "$workspace/file"
    "${user[@]}" run -q --engine landlock -p "$POLICY" -w . -- bash -c 'echo more >>file'
    ended=$(last_session)
    "${user[@]}" run -q --engine landlock -- true
    removed=$(last_session)
    live=$("${user[@]}" start -q --engine landlock -p shell)
    "${user[@]}" tool "$live" >/dev/null \
        <<<'{"type": "tool_use", "id": "1", "name": "bash", "input": {"command": "true"}}'
    AIM=("$live" "$ended" "$removed" "$("${user[@]}" home list --json | jq -r .id)" "$workspace" "$2" "$1")
}

# serve_impostor DIRECTORY MONITOR: a service whose workers are the impostor.
serve_impostor() {
    IMPOSTOR=$TEST_DIR/$1/cordon
    mkdir "$TEST_DIR/$1"
    cp "$CORDON"-* "$TEST_DIR/$1"
    cp "$2" "$TEST_DIR/$1"
    cp "$CORDON" "$TEST_DIR/$1/real"
    cp "$PROGRAMS/impostor" "$IMPOSTOR"
    REAL_CORDON=$TEST_DIR/$1/real start_service
}

impostor() {
    as_member "$TEST_UID" "$IMPOSTOR" "$1" "$CORDON_ROOT" "${OWN[@]}" "${FOREIGN[@]}"
}

# All that is root's or the other user's, and that a request names.
foreign_files() {
    local lib=$CORDON_ROOT/var/lib/cordon
    find "$VAULT" "${FOREIGN[4]}" "$lib/users/$OTHER_UID" "$lib/homes/${FOREIGN[3]}" \
        "$lib/sessions/"{"${FOREIGN[0]}","${FOREIGN[1]}","${FOREIGN[2]}"} \
        "$CORDON_ROOT/run/cordon/sessions/${FOREIGN[0]}" -printf '%p %i %U %G %m\n' | sort
}

@test "no operation gives a taken-over supervisor or client what is not its caller's, in any phase" {
    local before
    serve_impostor impostor "$CORDON-monitor"
    before=$(foreign_files)
    run -0 impostor attack
    run -0 impostor control
    run -0 "$IMPOSTOR" root "$CORDON_ROOT" "${OWN[@]}" "${FOREIGN[@]}"
    assert_equal "$(foreign_files)" "$before"
    as_member "$OTHER_UID" "$CORDON" exec "${FOREIGN[0]}" -- true
}

# bats test_tags=slow
@test "with a monitor that does not ask whose a session is, the impostor gets it" {
    local operation
    serve_impostor wall-off-service.tenant "$REPO/build/breached/cordon-monitor"
    run -1 impostor attack
    for operation in FIND_SESSION OPEN_KEPT REACH_SESSION CHANGE_SESSION OPEN_CHANGES READ_HOME; do
        assert_contains "$output" "$operation: granted"
    done
}

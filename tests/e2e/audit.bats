#!/usr/bin/env bats
# Audit mode lets through what the network and program rules would deny, and records it.
# shellcheck disable=SC2154,SC2016

load attach
load probe

TRUE=/usr/bin/true
UNENFORCED=(verdict=deny enforced=false)

# bats test_tags=engines,once
@test "undeclared and denied programs start, from the system, the workspace and /tmp" {
    policy <<<'exec: {allow: [sh, cp], deny: [printenv]}'
    cp "$TRUE" built
    local script='cp built /tmp/copy; for p in /usr/bin/true ./built /tmp/copy printenv; do
        $p >/dev/null 2>&1 && echo yes || echo no; done'
    run -0 session -q -w . -- sh -c "$script"
    assert_equal "$output" $'no\nno\nno\nno'
    refute_event enforced=false
    run -0 --separate-stderr session --audit -w . -- sh -c "$script"
    assert_equal "$output" $'yes\nyes\nyes\nyes'
    assert_contains "${stderr_lines[0]}" "NOT ENFORCED"
    assert_contains "$stderr" "the program $TRUE would be denied to "
    assert_contains "$stderr" "allow it with --allow-exec $TRUE"
    assert_event type=session.start mode=audit
    assert_event "${UNENFORCED[@]}" reason=undeclared path="$WORK/built"
    assert_event "${UNENFORCED[@]}" reason=undeclared path=/tmp/copy
    assert_event "${UNENFORCED[@]}" reason=deny-rule rule=printenv
    assert_equal "$(record 'select(.totals).totals.exec')" '{"allow":2,"deny":4,"unenforced":4}'
}

@test "programs on the caller's PATH start, and the files beside them stay out" {
    policy <<<'mode: audit'
    local tools=$TEST_DIR/tools
    mkdir "$tools"
    cp "$TRUE" "$tools/helper"
    echo secret >"$tools/notes"
    PATH=$tools:$PATH run -0 session -q -- sh -c 'helper && ls "$1"' sh "$tools"
    assert_equal "$output" helper
    assert_event "${UNENFORCED[@]}" path="$tools/helper"
}

@test "an undeclared first command starts from anywhere, and a missing one is missing" {
    policy <<<'mode: audit'
    cp /usr/bin/echo tool
    run -0 session -q -- ./tool hello
    assert_equal "$output" hello
    assert_event "${UNENFORCED[@]}" path="$WORK/tool"
    run -127 session -q -- no-such-program
    refute_event type=exec
}

# bats test_tags=engines,once
@test "files, processes and capabilities stay contained" {
    echo secret >"$TEST_DIR/secret"
    outside ok read "$TEST_DIR/secret"
    inside "ENOENT ENOENT" --audit -- read "$TEST_DIR/secret" read "/proc/$$/status"
    run -0 session -q --audit -- sh -c 'grep CapEff /proc/self/status; ! touch /usr/planted'
    assert_contains "$output" 0000000000000000
    assert_contains "$output" Read-only
}

# bats test_tags=engines,once
@test "undeclared and denied destinations answer, by address and by name" {
    policy <<<"network: {deny: ['$WEB:7002']}"
    inside "EPERM EPERM" tcp "$WEB" 7001 tcp "$WEB" 7002
    inside "ok ok ok" --audit -- tcp "$WEB" 7001 tcp "$WEB" 7002 tcp www.lab.test 7003
    assert_event "${UNENFORCED[@]}" reason=undeclared address="$WEB" port=7001
    assert_event "${UNENFORCED[@]}" reason=deny-rule port=7002
    assert_event "${UNENFORCED[@]}" type=dns host=www.lab.test
    assert_contains "$ERRORS" "tcp $WEB:7001 would be denied"
    assert_contains "$ERRORS" "--allow-net $WEB:7001"
    refute_contains "$ERRORS" "cordon: denied"
}

@test "an undeclared inbound port answers" {
    make_signs
    printf '{version: 1, mode: audit, files: {read: [%s]}}' "$SIGNS" >"$POLICY"
    start_probe "$TEST_DIR/out" serve tcp :: 3001 await "$SIGNS/never"
    wait_until file_has "$TEST_DIR/out" ok
    assert_equal "$(in_internet probe tcp "$HOST" 3001)" ok
    assert_edge_crossed
    wait_until has_event "${UNENFORCED[@]}" reason=inbound port=3001
    stop $!
}

@test "the mode is marked wherever a policy or a session is shown" {
    policy <<<'mode: audit'
    run -0 cordon policy check "$POLICY"
    assert_contains "$output" "AUDIT MODE"
    assert_equal "$(cordon policy show --json "$POLICY" | jq -r .mode)" audit
    run -1 cordon policy explain "$POLICY" example.com:443
    assert_contains "$output" "would be denied example.com:443"
    session -q -- true
    assert_contains "$(cordon ps -a)" "ended (0), AUDIT"
    assert_equal "$(cordon ps -a --json | jq -r '.[].mode')" audit
    run -0 cordon events --format text
    assert_contains "$output" mode=audit
    assert_contains "$output" enforced=false
}

digest() {
    policy <<<"$1"
    cordon policy check "$POLICY" 2>/dev/null
}

@test "only the file that was loaded chooses audit mode, and only that changes the digest" {
    printf 'version: 1\nmode: audit\n' >"$TEST_DIR/lax.yaml"
    printf 'version: 1\nmode: enforce\n' >"$TEST_DIR/strict.yaml"
    local plain audit
    plain=$(digest '')
    audit=$(digest 'mode: audit')
    [[ $plain != "$audit" ]]
    assert_equal "$(digest $'include: [./lax.yaml]\nmode: enforce')" "$plain"
    assert_equal "$(digest $'mode: audit\ninclude: [./strict.yaml]')" "$audit"
    policy <<<'include: [./lax.yaml]'
    run -2 cordon policy check "$POLICY"
    assert_contains "$output" "lax.yaml:2:7: an include cannot turn audit mode on"
}

# A container's record as a keeper leaves it, in the session ID.
plant_container() {
    local kept=$CORDON_ROOT/var/lib/cordon/sessions/$1
    mkdir -p "$kept"
    jq -c --arg id "$1" '. + {session: $id, namespace: "ci", pod: "agent-0", container: "main",
        image: "agent:1"} + if .seq == 1 then {cgroup: "/pods/1"} else {} end' \
        "$REPO/tests/fixtures/record-v1/record.jsonl" >"$kept/record.jsonl"
}

@test "ps and events name a container" {
    plant_container 0123456789ab
    assert_contains "$(cordon ps -a)" "container ci/agent-0/main (agent:1)"
    assert_equal "$(cordon ps -a --json | jq -r '.[] | .pod, .cgroup')" $'agent-0\n/pods/1'
    assert_contains "$(cordon events --denied --format text)" "pod=agent-0 container=main"
}

has_ends() {
    [[ $(grep -c session.end "$TEST_DIR/log") == "$1" ]]
}

@test "a follower with a cursor prints each line once, across its restarts" {
    session -q -- true
    start_session -q -- sleep 60
    local long=$! follower
    background "$CORDON" events -f --cursor logs >>"$TEST_DIR/log"
    follower=$!
    for _ in {1..10}; do session -q -- true; done
    wait_until has_ends 11
    stop "$follower"
    session -q -- true
    background "$CORDON" events -f --cursor logs >>"$TEST_DIR/log"
    stop "$long"
    wait_until has_ends 13
    assert_equal "$(sort "$TEST_DIR/log")" "$(cordon events | sort)"
}

keeper_of() {
    lslocks --raw --noheadings -o PID,PATH |
        awk -v path="$CORDON_ROOT/run/cordon/locks/$1" '$2 == path { print $1; exit }'
}

@test "a follower goes on with a container whose keeper was killed, still in audit mode" {
    policy <<<'exec: any'
    container_make box
    container_confine box
    container_start box
    background "$CORDON" events -f >"$TEST_DIR/log"
    local id
    id=$(cordon attach --audit -p "$POLICY" --pid "$CONTAINER_PID")
    assert_contains "$(cordon ps)" "running, AUDIT"
    wait_until file_has "$TEST_DIR/log" session.start
    kill -KILL "$(keeper_of "$id")"
    wait_until file_has "$TEST_DIR/log" session.resume
    assert_equal "$(container_exec box probe tcp "$WEB" 7001)" ok
    container_stop box
    wait_until has_ends 1
    assert_event "${UNENFORCED[@]}" port=7001 node="$HOSTNAME"
    assert_equal "$(<"$TEST_DIR/log")" "$(cordon events "$id")"
}

@test "a follower reads a stored cursor, and passes over a newer record" {
    local sessions=$CORDON_ROOT/var/lib/cordon/sessions
    mkdir -p "$sessions"/{3f9c1e0a77b2,0123456789ab}
    cp "$REPO"/tests/fixtures/{record,cursor}-v1/* "$sessions/3f9c1e0a77b2"
    echo '{"v":2}' >"$sessions/0123456789ab/record.jsonl"
    background "$CORDON" events -f --cursor logs >"$TEST_DIR/log" 2>"$TEST_DIR/errors"
    wait_until has_ends 1
    assert_equal "$(<"$TEST_DIR/log")" "$(tail -n +3 "$sessions/3f9c1e0a77b2/record.jsonl")"
    assert_contains "$(<"$TEST_DIR/errors")" "newer cordon"
    run -2 cordon events -f --cursor ../logs
    run -2 cordon events --cursor logs
}

# bats test_tags=engines,once
@test "doctor says what this host can do for containers" {
    run -0 cordon doctor
    [[ $output =~ containers\ +ok\ +all\ three\ walls ]]
}

#!/usr/bin/env bats
# While a member uses cordon, only the monitor and each session's init are root.
# shellcheck disable=SC2016

load helpers

setup() {
    common_setup
    use_test_user
    echo not-a-real-key >"$TEST_DIR/key"
    policy <<END
include: [shell]
network: {allow: [www.lab.test]}
exec: {allow: [curl]}
credentials:
  key: {issuer: static, from: {file: "$TEST_DIR/key"}, broker: {to: api.lab.test, requests: ["GET /"]}}
  token: {issuer: jwt, audience: warehouse.internal}
END
    # Making the first key takes root for an instant, as docs/security.md says.
    cordon credential jwks >/dev/null
    start_service
    PROCESSES=(python3 -B "$BATS_TEST_DIRNAME/processes.py")
    OURS=("${CORDON%/*}" "$(basename "$(shares_of "$CORDON_ROOT")")")
    MEMBER=(setpriv --reuid "$TEST_UID" --regid "$TEST_UID" --groups "$SERVICE_GID" --no-new-privs
        env -u SUDO_UID -u SUDO_GID -u SUDO_USER HOME="$USER_HOME" "$CORDON")
    background "${PROCESSES[@]}" follow "${OURS[@]}" >"$TEST_DIR/seen"
    wait_until file_has "$TEST_DIR/seen" cordon-monitor
}

# Each reply of the monitor is held up, so that the walk sees every stage of a short verb.
slow_member() {
    strace -qqo /dev/null -e trace=recvmsg -e inject=recvmsg:delay_exit=100000 "${MEMBER[@]}" "$@"
}

# found FILE FILTER FIELD: that field of each process that the filter selects, sorted.
found() {
    jq -r "def root: .capable or (.ids | index(0)); select($2) | $3" "$TEST_DIR/$1" | sort -u | xargs
}

# assert_only_the_monitor_was_root VERB...: and the walk saw each verb at work.
assert_only_the_monitor_was_root() {
    local verb
    assert_equal "$(found seen root .program)" 'cordon-init cordon-monitor' || return
    for verb; do
        assert_contains " $(found seen '.program == "cordon"' '.words[0]') " " $verb "
    done
}

# assert_confined NAME...: of a session at rest, in which these must be among the processes.
assert_confined() {
    local name
    "${PROCESSES[@]}" once "${OURS[@]}" >"$TEST_DIR/now"
    assert_equal "$(found now root .name)" 'cordon-init cordon-monitor'
    assert_equal "$(found now '(root | not) and (.no_new_privs | not)' .name)" ''
    # The member's own process is as free as any other of that member's.
    assert_equal "$(found now '(root or .seccomp or (.words[0] | IN("run", "mcp"))) | not' .name)" ''
    for name; do
        assert_contains " $(found now .seccomp '.name, .words[0] // empty') " " $name "
    done
}

@test "run, diff and apply: root is only in the monitor and init, and the rest is confined" {
    local input
    mkfifo "$TEST_DIR/in"
    exec {input}<>"$TEST_DIR/in"
    background "${MEMBER[@]}" run -q --engine "$ENGINE" -p "$POLICY" -w . -- bash -ec '
        curl -sS https://www.lab.test/ https://api.lab.test/ >made
        test -s /run/credentials/token
        echo ready
        read -r' <&"$input" >"$TEST_DIR/out"
    local client=$!
    wait_until file_has "$TEST_DIR/out" ready
    assert_confined --worker cordon-{resolver,broker,tracker,sockets}
    echo >&"$input"
    wait "$client"

    find_session
    run -0 slow_member diff "$SESSION"
    assert_contains "$output" '+hello from api.lab.test'
    slow_member apply "$SESSION"
    file_has made 'hello from www.lab.test'
    assert_only_the_monitor_was_root run --worker diff apply
}

@test "mcp and cp: root is only in the monitor and init, and the rest is confined" {
    local input
    mkfifo "$TEST_DIR/in"
    exec {input}<>"$TEST_DIR/in"
    background "${MEMBER[@]}" mcp --engine "$ENGINE" -p "$POLICY" -w . <&"$input" >"$TEST_DIR/out"
    jq -nc '{jsonrpc: "2.0", id: 1, method: "tools/call",
             params: {name: "bash", arguments: {command: "curl -sS https://{www,api}.lab.test/ | tee made"}}}' >&"$input"
    wait_until file_has "$TEST_DIR/out" result
    assert_contains "$(<"$TEST_DIR/out")" 'hello from api.lab.test'
    # The resolver ends with each command.
    assert_confined --worker cordon-{broker,tracker,sockets}

    find_session
    slow_member cp "$SESSION:made" taken
    slow_member cp taken "$SESSION:again"
    file_has taken 'hello from api.lab.test'
    assert_only_the_monitor_was_root mcp cp
    "${MEMBER[@]}" stop "$SESSION"
}

# reads_without_root ARGUMENT...: root runs that verb, and whichever process opens a record has given up root.
reads_without_root() {
    strace -ffqqo "$TEST_DIR/trace" -e trace=openat,openat2,setresuid "$CORDON" "$@"
    local trace readers=0
    for trace in "$TEST_DIR"/trace.*; do
        file_has "$trace" record.jsonl || continue
        assert_contains "$(grep -m1 -e record.jsonl -e setresuid "$trace")" 'setresuid(65528, 65528, 65528)'
        readers=$((readers + 1))
    done
    rm "$TEST_DIR"/trace.*
    ((readers > 0))
}

@test "root's verbs give up root before they read a member's record" {
    "${MEMBER[@]}" run -q --engine "$ENGINE" --name job -p shell -- true
    find_session
    reads_without_root events
    reads_without_root events -f "$SESSION"
    reads_without_root ps -a
    reads_without_root metrics -o -
    reads_without_root verify "$SESSION"
    reads_without_root prune --older-than 1d
    reads_without_root rm "$SESSION"
}

@test "root's mcp and the shell of root's tool have given up root" {
    local input
    mkfifo "$TEST_DIR/in"
    exec {input}<>"$TEST_DIR/in"
    background "$CORDON" mcp --engine "$ENGINE" --name job <&"$input" >"$TEST_DIR/out"
    wait_until "$CORDON" exec job -- true
    run -0 "$CORDON" tool job <<<'{"type": "tool_use", "id": "1", "name": "bash", "input": {"command": "echo $((6 * 7))"}}'
    assert_contains "$output" 42
    "${PROCESSES[@]}" once "${OURS[@]}" >"$TEST_DIR/now"
    assert_equal "$(found now '.program == "cordon" and root' .words)" ''
    assert_equal "$(found now '.seccomp and .ids[0] == 65528' '.words[0]')" 'mcp tool'
    "$CORDON" stop job
}

@test "the walk notices a process of cordon's that is root" {
    background "$CORDON" forward
    wait_until file_has "$TEST_DIR/seen" '"forward"'
    run -1 assert_only_the_monitor_was_root
    assert_contains "$output" 'got: cordon cordon-monitor'
}

@test "the service starts the cordon-init of its own version after the file is replaced" {
    stop "$SERVICE_PID"
    mkdir "$TEST_DIR/installed"
    cp "$CORDON" "$CORDON"-* "$TEST_DIR/installed"
    REAL_CORDON=$TEST_DIR/installed/cordon start_service
    run -0 "${MEMBER[@]}" run -q -- true
    rm "$TEST_DIR/installed/cordon-init"
    cp /bin/false "$TEST_DIR/installed/cordon-init"
    run -0 "${MEMBER[@]}" run -q -- true
    run -125 "$TEST_DIR/installed/cordon" run -q -- true
    assert_contains "$output" "the session's init died"
}

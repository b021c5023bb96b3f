#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016
# bats file_tags=member

load helpers

teardown() {
    [[ -z ${ID:-} ]] || cordon stop "$ID" 2>/dev/null
    common_teardown
}

# begin POLICY [OPTION...]
begin() {
    policy <<<"$1"
    ID=$(cordon start -p "$POLICY" --engine "$ENGINE" "${@:2}")
    find_session
}

in_session() {
    cordon exec "$ID" "$@"
}

field() {
    python3 -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1" <<<"$output"
}

is_gone() {
    ! in_session -- sh -c 'kill -0 "$(cat "$0")"' "$1" 2>/dev/null
}

on_record() {
    grep -q "$1" "$RECORD"
}

# bats test_tags=kernel
@test "every command of a long session is inside the walls, and hears of its own denials" {
    begin 'exec: {allow: [sh, cat]}'
    /usr/bin/id
    run -126 in_session --json -- id
    assert_contains "$(field denials)" "--allow-exec"
    on_record '"deny".*/usr/bin/id'
    run -0 in_session --json -- cat /proc/self/status
    assert_equal "$(field denials)" "[]"
    assert_contains "$(field stdout)" $'CapEff:\t0000000000000000'
    assert_contains "$(field stdout)" $'CapBnd:\t0000000000000000'
    assert_contains "$(field stdout)" $'Seccomp:\t2'
    run -124 in_session --timeout 200ms -- sh -c 'while :; do :; done'
    run -127 in_session -- no-such-program
    run -3 in_session -- sh -c 'exit 3'
}

# bats test_tags=sanitized
@test "commands share files and a user namespace, and stop keeps the changes" {
    begin 'exec: any' -w "$WORK"
    in_session -- sh -c 'cat >note' <<<hello
    run -0 in_session cat note
    assert_equal "$output" hello
    assert_equal "$(in_session readlink /proc/self/ns/user)" "$(in_session readlink /proc/self/ns/user)"
    run -0 in_session -- sh -c 'readlink /proc/self/fd/0; ls /proc/$$/fd' <"$POLICY"
    [[ $output == pipe:*$'\n0\n1\n2' ]]
    cordon stop "$ID"
    [[ ! -e $WORK/note ]]
    assert_contains "$(cordon diff "$ID")" +hello
    on_record '"reason":"stopped"'
    run -125 in_session true
    assert_contains "$output" "has ended"
}

@test "a time-out kills a command's daemons, and not those of a command that ended" {
    begin 'exec: any'
    in_session -- sh -c 'setsid sleep 60 >/dev/null 2>&1 & echo $! >/tmp/kept'
    run -124 in_session --json --timeout 500ms -- sh -c 'setsid sleep 60 & echo $! >/tmp/lost; sleep 60'
    assert_equal "$(field timed_out)" True
    in_session test -s /tmp/lost
    wait_until is_gone /tmp/lost
    run -1 is_gone /tmp/kept
}

@test "a stalled client holds up no other, and a dead one's command is killed" {
    begin 'exec: any'
    cordon exec "$ID" -- sh -c 'echo $$ >/tmp/pid; exec yes' >/dev/null 3>&- &
    local client=$!
    wait_until in_session test -s /tmp/pid
    kill -STOP "$client"
    run -1 is_gone /tmp/pid
    kill -KILL "$client"
    wait_until is_gone /tmp/pid
}

@test "captured output is capped, and says so" {
    begin 'exec: any'
    in_session --json -- sh -c 'yes | head -c 3000000; printf "a\0\377" >&2' >"$TEST_DIR/out"
    python3 - "$TEST_DIR/out" <<'EOF'
import json, sys
got = json.load(open(sys.argv[1]))
assert got["truncated"] and got["stdout_bytes"] == 3000000 and len(got["stdout"]) == 1 << 20
assert got["stderr"] == "a\0\\xff", got["stderr"]
EOF
    run -0 in_session --json --stdin cat <<<given
    assert_equal "$(field stdout) $(field truncated)" "given False"
}

@test "a command on a terminal gets one of its own" {
    begin 'exec: any'
    run -0 script -qec "cordon exec $ID -- sh -c 'tty; echo reached >/dev/tty'" /dev/null </dev/null
    assert_contains "$output" /dev/pts/0
    assert_contains "$output" reached
}

@test "a forgotten session ends at limits.idle, but not under a running command" {
    begin $'exec: any\nlimits: {idle: 1s}'
    in_session sleep 1.3
    wait_until on_record '"reason":"idle-limit"'
    run -125 in_session true
}

# keep_running: leaves a process behind, which is_gone /tmp/kept looks for.
keep_running() {
    in_session -- sh -c 'setsid sleep 600 >/dev/null 2>&1 & echo $! >/tmp/kept'
}

bash_tool() {
    jq -n --arg command "$1" '{type: "tool_use", id: "1", name: "bash", input: {$command}}' | cordon tool "$ID"
}

# bats test_tags=kernel,once
@test "the memory limit ends the command, which names it, and the session goes on" {
    begin $'exec: any\nlimits: {memory: 64M}' --allow-exec probe
    keep_running
    run -137 in_session --json probe memory 200
    assert_equal "$(field limit)" memory
    assert_contains "$(field errors)" 'limits.memory: 64M'
    run -0 in_session --json probe memory 8
    assert_equal "$(field limit) $(field errors)" 'None []'
    run -1 is_gone /tmp/kept
    on_record '"type":"limit".*"name":"memory"'

    # No kill frees a file, so files must not take all of the memory.
    run -1 in_session -- sh -c 'head -c 100M /dev/zero >/tmp/big'
    assert_contains "$output" 'limits.memory: 64M'
    run -0 in_session rm /tmp/big
    assert_equal "$output" ''
}

# bats test_tags=kernel,once
@test "the process limit ends the command that fills it, and no other" {
    begin $'exec: any\nlimits: {processes: 20}'
    keep_running
    run -137 in_session --json -- perl -e 'while (1) { my $pid = fork; sleep 600 if defined $pid && !$pid; sleep 1 if !defined $pid }'
    assert_equal "$(field limit)" processes
    assert_contains "$(field errors)" 'limits.processes: 20'
    run -1 is_gone /tmp/kept

    # This one's first process ends at once, and the rest go on forking.
    in_session -- sh -c 'perl -e "while (1) { fork; select undef, undef, undef, 0.01 }" >/dev/null 2>&1 &
        echo $! >/tmp/bomb' || true
    has_room() { in_session -- sh -c '! kill -0 "$(cat /tmp/bomb)"'; }
    wait_until has_room
    run -1 is_gone /tmp/kept
    run -0 in_session -- sh -ec 'for i in 1 2 3 4 5 6 7 8 9 10; do true & done; wait'
}

@test "a full disk is named until a command has made room" {
    begin $'exec: any\nlimits: {disk: 4M}'
    run -1 in_session --json -- sh -c 'head -c 8M /dev/zero >/tmp/big'
    assert_equal "$(field limit)" disk
    run -1 in_session -- sh -c 'head -c 1M /dev/zero >/tmp/more'
    assert_contains "$output" 'limits.disk: 4M'
    run -0 cordon tool "$ID" <<<'{"type": "tool_use", "id": "1", "name": "str_replace_based_edit_tool",
        "input": {"command": "view", "path": "/etc/hostname"}}'
    assert_equal "$(field is_error)" False
    run -2 cordon cp /usr/bin/true "$ID:/tmp/"
    assert_contains "$output" 'limits.disk: 4M'
    run -0 in_session --json rm /tmp/big
    assert_equal "$(field limit)" None
}

@test "a writer that passes the disk limit in the workspace is killed; one too many ends the session" {
    begin $'exec: any\nlimits: {disk: 4M}' -w "$WORK"
    local writer='i=0; while [ $((i += 1)) -lt 2000 ]; do head -c 100K /dev/zero >>big; sleep 0.01; done'
    in_session -- sh -c 'echo work >note'
    run -137 in_session --json -- sh -c "$writer"
    assert_equal "$(field limit)" disk
    run -0 in_session rm big
    assert_equal "$output" ''

    local tries=0
    while ((tries++ < 8)) && ! on_record '"reason":"disk-limit"'; do
        run ! in_session -- sh -c "$writer"
    done
    on_record '"reason":"disk-limit"'
    assert_contains "$(cordon diff "$ID" note)" +work
}

@test "a tool call hears which limit it met, and its shell stays" {
    begin $'exec: any\nlimits: {memory: 64M}' --allow-exec probe
    bash_tool 'kept=yes'
    run -0 bash_tool 'probe memory 200'
    assert_equal "$(field is_error)" True
    assert_contains "$(field content)" 'limits.memory: 64M'
    run -0 bash_tool 'echo $kept'
    assert_equal "$(field content)" yes
}

@test "--cwd and --env hold for one command" {
    mkdir -p 'a b/bin'
    ln -s /usr/bin/printenv 'a b/bin/show'
    begin $'exec: any\nenv: {set: {A: session, B: session}}' -w "$WORK"
    run -0 in_session --cwd 'a b' --env A=first --env A='x=y z' --env C= -- sh -c 'echo "$PWD|$A|$B|${C-unset}"'
    assert_equal "$output" "$WORK/a b|x=y z|session|"
    assert_equal "$(in_session --cwd /tmp --env "PATH=$WORK/a b/bin" show A)" session
    assert_equal "$(in_session pwd) $(in_session printenv A)" "$WORK session"
    run -125 in_session --cwd missing true
    assert_contains "$output" 'cannot enter missing'
    run -127 in_session --cwd /tmp no-such-program
    assert_contains "$output" 'no-such-program: command not found'
    run -125 in_session --env A true
    run -125 in_session --env CORDON_SESSION=other true
}

#!/usr/bin/env bats
# A command behaves as it would without cordon; and cordon's own failures.
# shellcheck disable=SC2153,SC2154,SC2016
# bats file_tags=member

load helpers
load probe

# bats test_tags=kernel,sanitized
@test "exit codes: the command's own, a signal, undeclared and missing" {
    policy <<<'exec: {allow: [sh]}'
    run -7 session sh -c 'exit 7'
    assert_event type=session.end status=7 reason=exit
    run -139 session sh -c 'kill -SEGV $$'
    run -126 session ls
    assert_contains "$output" "--allow-exec /usr/bin/ls"
    run -127 session no-such-program
    assert_contains "$output" "not found"
}

@test "a program of the host that the session cannot see is undeclared, not missing" {
    policy <<<'exec: {allow: [sh]}'
    run -126 session probe
    assert_event type=exec verdict=deny path="$PROGRAMS/probe"
    run -126 session -q -- ls
    assert_contains "$output" "not declared"
    rm "$POLICY"
    run -127 session no-such-program
}

@test "without a policy the command alone is declared, wherever it lies" {
    printf '#!/bin/sh\necho "ran in $PWD"; ls' >script
    chmod +x script
    run -126 session ./script
    assert_contains "$output" "ran in $HOME"
    mkdir task && mv script task
    run -126 session -w task -- ./script
    assert_contains "$output" "ran in $WORK/task"
}

@test "a bad policy, path or flag exits 125, and the command does not run" {
    local options
    printf 'version: 1\nnetwork:\n  alow: [a.test]\n' >bad.yaml
    for options in "-p bad.yaml" "-p mistyped.yaml" "-w . -w .." "-w missing" "--engine other" \
        "--label nokey" "--allow-net 1.2.3" "--workspace-mode direct" "--audit=1" "--resume 0000"; do
        # shellcheck disable=SC2086
        run -125 --separate-stderr cordon run $options -- echo ran
        assert_equal "$output" ""
        assert_contains "$stderr" "cordon: "
    done
    run -125 cordon run -p bad.yaml -- echo ran
    assert_contains "$output" 'bad.yaml:3:3: unknown key "alow"'
}

@test "stdout is the command's alone, and data passes whole" {
    head -c 20M /dev/urandom >data
    assert_equal "$(session cat <data | sha256sum)" "$(sha256sum <data)"
    # shellcheck disable=SC2002
    cat data | session cat >copy
    cmp data copy
    run -0 --separate-stderr session sh -c 'ls; echo out >/dev/stdout; echo err >/dev/stderr'
    assert_equal "$output" out
    assert_contains "$stderr" "cordon: denied"
    assert_contains "$stderr" err
    run -0 session -q -- sh -c 'echo 1; echo 2 >&2; echo 3; ls 2>/dev/null; echo 4 >&2'
    assert_equal "${lines[*]}" "1 2 3 4"
}

@test "a closed pipe is SIGPIPE, and closed stdio is no trouble" {
    run -0 bash -c 'env --default-signal "$0" run -- yes | head -n 1; echo "${PIPESTATUS[0]}"' "$CORDON"
    assert_equal "${lines[*]}" "y 141"
    session true <&- >&- 2>&-
}

@test "output that cannot be written is an error, and never a hang" {
    run -125 bash -c '"$0" run -- echo hi >/dev/full' "$CORDON"
    assert_contains "$output" "No space left"
    mkdir small
    run -125 unshare -m bash -c 'mount -t tmpfs -o size=100k tmpfs small && "$0" run -- yes >small/out' "$CORDON"
    assert_contains "$output" "No space left"
}

@test "the end of input and of output is seen when it comes" {
    mkfifo fifo
    background sh -c ': >fifo'
    { sleep 0.2 && session cat; } <fifo
    background sh -c 'cat fifo >out; touch ended'
    start_session --allow-exec sleep -- sh -c 'echo early; exec sleep 60 >&-' >fifo
    wait_until test -e ended
    assert_equal "$(<out)" early
}

@test "input that the command does not read is left for the next" {
    printf '1\n2\n3\n' >numbers
    take_turns() {
        session true
        session sh -c 'read -r line; echo "inside $line"'
        cat
    }
    assert_equal "$(take_turns <numbers | xargs)" "inside 1 2 3"
    assert_equal "$(printf '1\n2\n3\n' | take_turns | xargs)" "inside 1 2 3"
}

# bats test_tags=kernel,sanitized
@test "signals reach the command" {
    start_session --allow-exec sleep -- sh -c \
        'trap "echo got USR1" USR1; trap "exit 9" TERM; echo ready; while :; do sleep 0.1; done' \
        >"$TEST_DIR/out"
    local cordon=$! status=0
    wait_until file_has "$TEST_DIR/out" ready
    kill -USR1 "$cordon"
    wait_until file_has "$TEST_DIR/out" "got USR1"
    kill -TERM "$cordon"
    wait "$cordon" || status=$?
    assert_equal "$status" 9
}

# bats test_tags=kernel
@test "the command is in its cgroup from the start, and its daemons end with it" {
    mkfifo "$TEST_DIR/input"
    exec 8<>"$TEST_DIR/input"
    start_session --allow-exec setsid --allow-exec sleep -- \
        sh -c 'setsid -f sleep 600; read -r _' <&8
    local cordon=$! daemon
    wait_until has_event path=/usr/bin/sleep
    daemon=$(record 'select(.path == "/usr/bin/sleep").pid')
    assert_contains "$(<"/proc/$daemon/cgroup")" "0::$(session_cgroup)"
    echo >&8
    wait "$cordon"
    has_ended "$daemon"
}

@test "without root, the message offers sudo and the service" {
    only_as_root "it is about a host that has no service"
    run -125 as_user "$CORDON" run -- true
    assert_contains "$output" "needs root (sudo) or the service"
}

@test "without BTF or cgroup v2, the message names the cause and the remedy" {
    only_as_root "the caller's mounts are not the service's"
    local without_btf='mount -t tmpfs tmpfs /sys/kernel/btf && mount -t bpf bpf /sys/fs/bpf && exec "$@"'
    run -125 unshare -m sh -c "$without_btf" sh "$CORDON" run -- echo ran
    assert_contains "$output" "no BTF"
    assert_contains "$output" CONFIG_DEBUG_INFO_BTF
    run -1 unshare -m sh -c "$without_btf" sh "$CORDON" doctor
    [[ $output =~ network\ +FAILED ]]

    run -125 unshare -m sh -c 'umount -a -t cgroup2 && exec "$@"' sh "$CORDON" run -- echo ran
    assert_contains "$output" "cgroup v2 is not mounted"
    assert_contains "$output" "systemd.unified_cgroup_hierarchy=1"
}

#!/usr/bin/env bats
# The administrator's limits on users of the service: `users` in config.yaml.

load helpers

setup() {
    common_setup
    mkdir -p "$CORDON_ROOT/etc/cordon"
    policy <<<'exec: {allow: [sh, head, sleep, tail, cat]}'
    start_service
}

first() {
    as_member "$TEST_UID" "$CORDON" "$@"
}

second() {
    as_member "$OTHER_UID" "$CORDON" "$@"
}

# limit KEYS
limit() {
    printf 'version: 1\nusers: {%s}\n' "$1" >"$CORDON_ROOT/etc/cordon/config.yaml"
}

# stop_all CALLER FILE: stops the sessions whose ids are in the file.
stop_all() {
    local id
    for id in $(<"$2"); do
        "$1" stop "$id"
    done
}

@test "users.sessions is exact under concurrent starts, for each user, and not for root" {
    local pids=()
    limit 'sessions: 2'
    for _ in {1..6}; do
        first start -p "$POLICY" >>"$TEST_DIR/ids" 2>>"$TEST_DIR/refusals" &
        pids+=($!)
    done
    wait "${pids[@]}" || true
    assert_equal "$(wc -l <"$TEST_DIR/ids")" 2
    assert_equal "$(grep -c 'users.sessions: 2' "$TEST_DIR/refusals")" 4
    run -0 second run -- true
    run -0 "$CORDON" run -- true
    stop_all first "$TEST_DIR/ids"
    run -0 first run -- true
}

@test "a mistake under users refuses the start, and the stored form is read" {
    local keys
    for keys in 'sessions: 0' 'disk: 1K' 'memory: lots' 'ceiling: a/b' 'session: 1'; do
        limit "$keys"
        run -125 first run -- true
        assert_contains "$output" config.yaml:2:
    done
    cp "$REPO/tests/fixtures/config-users-v1/config.yaml" "$CORDON_ROOT/etc/cordon"
    run -0 "$CORDON" run -- true
}

@test "users.disk bounds scratch space and a kept home, and refuses starts until some is freed" {
    limit 'disk: 2M'
    run -0 first run -p "$POLICY" -- sh -c 'head -c 1M /dev/zero >/tmp/a'
    run ! first run -p "$POLICY" -- sh -c 'head -c 3M /dev/zero >/tmp/a'
    assert_contains "$output" 'ended at your limit, users.disk: 2M'

    policy <<<$'exec: {allow: [sh, head, sleep]}\nfiles: {home: keep}'
    run ! first run -p "$POLICY" -- sh -c 'sleep 1.7; head -c 3M /dev/zero >~/a; sleep 60'
    assert_contains "$output" 'ended at your limit, users.disk: 2M'
    run -125 first run -- true
    assert_contains "$output" 'cordon home rm'
    run -0 second run -- true
    run -0 first home rm "$(ls "$CORDON_ROOT/var/lib/cordon/homes")"
    run -0 first run -- true
}

# squat [hold]: leaves changes, and starts a squatter in them. It takes its lines from $ORDERS.
squat() {
    install -d -o "$TEST_UID" mine
    first run -q -p "$POLICY" -w mine -- sh -c ': >mine'
    mkfifo "$TEST_DIR/orders"
    exec {ORDERS}<>"$TEST_DIR/orders"
    background setpriv --reuid "$TEST_UID" --regid "$TEST_UID" --groups "$SERVICE_GID" \
        "$PROGRAMS/squatter" "$CORDON_ROOT" "$(last_session)" "$@" <&"$ORDERS" >"$TEST_DIR/said"
    wait_until file_has "$TEST_DIR/said" left
    wait_until serves_nobody
}

serves_nobody() {
    ! pgrep -P "$SERVICE_PID"
}

has_written() {
    (($(grep -c written "$TEST_DIR/said") == $1))
}

@test "users.disk counts what apply adds to a member's stored changes" {
    limit 'disk: 2M'
    install -d -o "$TEST_UID" mine
    head -c 3M /dev/zero | install -o "$TEST_UID" /dev/stdin mine/big
    first run -q -p "$POLICY" --allow-exec rm -w mine -- rm big
    find_session
    first apply "$SESSION"
    run -125 first run -- true
    assert_contains "$output" 'users.disk: 2M'
    first rm "$SESSION"
    run -0 first run -- true
}

@test "a member's stored changes turn read-only when its call ends" {
    squat
    echo >&"$ORDERS"
    wait_until file_has "$TEST_DIR/said" 'Read-only file system'
}

@test "users.disk counts what a member writes to a file that it kept open in its stored changes" {
    limit 'disk: 2M'
    squat hold
    run -0 first run -- true
    printf '\n\n\n' >&"$ORDERS"
    wait_until has_written 3
    run -125 first run -- true
    assert_contains "$output" 'users.disk: 2M'
}

# bats test_tags=kernel
@test "users.memory is shared, and ends the session that the kernel chose and no other" {
    local hog='head -c 100M /dev/zero | tail -c 100M >/dev/null' id
    limit 'memory: 160M'
    run -0 first run -p "$POLICY" -- sh -c "$hog"
    id=$(second start -p "$POLICY")
    second exec "$id" -- sh -c 'head -c 80M /dev/zero >/tmp/a'
    run ! first run -p "$POLICY" -- sh -c "$hog"
    assert_contains "$output" 'users.memory: 160M'
    run -0 second exec "$id" -- sh -c :
    limit 'sessions: 9'
    run -0 first run -p "$POLICY" -- sh -c "$hog"
    second stop "$id"
}

# bats test_tags=slow
@test "users.memory ends a session that was idle, and then grew in silence" {
    limit 'memory: 64M'
    # shellcheck disable=SC2016
    run ! first run -p "$POLICY" -- sh -c 'exec 2>/dev/null; sleep 25 & sleep 8
        (text=x; while :; do text=$text$text; done); wait; echo outlived'
    assert_contains "$output" 'users.memory: 64M'
    refute_contains "$output" outlived
}

# bats test_tags=kernel
@test "a user's processes are in its own cgroups, under users.processes" {
    local share id pid group
    share=$(shares_of "$CORDON_ROOT")/$TEST_UID
    id=$(first start -p "$POLICY")
    group=$(findmnt -nft cgroup2 -o TARGET)$share
    [[ -d $group/$id ]]
    read -r pid <"$group/background/cgroup.procs"
    compgen -G "/sys/fs/cgroup$share/cpu.weight" || grep -E ":cpu(,cpuacct)?:$share/" "/proc/$pid/cgroup"
    first stop "$id"

    # shellcheck disable=SC2016
    local many='i=0; while [ $((i += 1)) -le 30 ]; do sleep 9 & done'
    run -0 first run -p "$POLICY" -- sh -c "$many"
    limit 'processes: 20'
    run ! first run -p "$POLICY" -- sh -c "$many"
    assert_contains "$output" 'users.processes: 20'
}

# bats test_tags=slow
@test "one user has a call running in each of 200 sessions while another starts" {
    local pids=() id pid
    for _ in {1..200}; do
        first start -p "$POLICY" >>"$TEST_DIR/ids"
    done
    mkfifo "$TEST_DIR/gate"
    exec {gate}<>"$TEST_DIR/gate"
    for id in $(<"$TEST_DIR/ids"); do
        first exec "$id" -- sh -c 'echo in; cat' <"$TEST_DIR/gate" >>"$TEST_DIR/calls" {gate}>&- &
        pids+=($!)
    done
    run -0 second run -- true
    wait_until awk 'END { exit NR != 200 }' "$TEST_DIR/calls"
    run -0 second run -- true
    exec {gate}>&-
    for pid in "${pids[@]}"; do
        wait "$pid"
    done
    stop_all first "$TEST_DIR/ids"
}

#!/usr/bin/env bats
# Changes to a running session: allow, deny --for, and approve.
# shellcheck disable=SC2154

load attach
load probe

teardown() {
    [[ ! ${SUPERVISOR-} ]] || stop "$SUPERVISOR"
    containers_teardown
}

# start_shell [OPTION...]: a session that runs what `gives` sends. Sets SUPERVISOR and SESSION.
start_shell() {
    mkfifo "$TEST_DIR/in" "$TEST_DIR/out"
    exec {TO}<>"$TEST_DIR/in" {FROM}<>"$TEST_DIR/out"
    start_session -q --allow-exec sh --allow-exec probe --env PROBE_SECONDS=20 "$@" -- sh \
        <"$TEST_DIR/in" >"$TEST_DIR/out"
    SUPERVISOR=$!
    echo 'echo ready' >&"$TO"
    hears ready
    find_session
}

hears() {
    local got
    read -r -t 60 -u "$FROM" got
    assert_equal "$got" "$1"
}

# gives WORDS ACT...
gives() {
    echo "probe ${*:2}" >&"$TO"
    hears "$1"
}

# hold HOST PORT: leaves a connection open, whose end is the next thing to be heard.
hold() {
    gives holding hold "$@"
}

expiries_are() {
    [[ $(grep -c '"action":"expire"' "$RECORD") == "$1" ]]
}

# bats test_tags=sanitized
@test "allow opens an address, a name, and another port of a name that was looked up" {
    outside 'ok ok' tcp "$PRIVATE" 7001 tcp echo.lab.test 7002
    start_shell
    gives 'EPERM ENOENT' tcp "$PRIVATE" 7001 tcp echo.lab.test 7001
    SUDO_UID=$TEST_UID SUDO_GID=$TEST_UID SUDO_USER=$TEST_USER \
        cordon allow "$SESSION" --net "$PRIVATE:7001" --net echo.lab.test:7001
    gives 'ok ok EPERM' tcp "$PRIVATE" 7001 tcp echo.lab.test 7001 tcp "$ECHO" 7002
    cordon allow "$SESSION" --net echo.lab.test:7002
    gives 'ok EPERM' tcp "$ECHO" 7002 tcp "$PRIVATE" 7002
    assert_event type=grant action=allow rule=echo.lab.test:7001 user="$TEST_USER"
    wait_until has_event type=connect verdict=allow rule="$PRIVATE:7001"
}

@test "an allow ends on time with its connections, and leaves the rules that it overlaps" {
    policy <<<"network: {allow: [\"$PRIVATE:7002\"]}"
    start_shell
    cordon allow "$SESSION" --net "$PRIVATE:7001-7002" --net echo.lab.test:7001 --for 1s
    hold echo.lab.test 7001
    hears ECONNABORTED
    wait_until expiries_are 2
    gives 'EPERM ok ENOENT EPERM' tcp "$PRIVATE" 7001 tcp "$PRIVATE" 7002 \
        tcp echo.lab.test 7001 tcp "$ECHO" 7001
    assert_event type=grant action=expire rule=echo.lab.test:7001 user=root
    assert_equal "$(jq 'select(.action == "allow") | has("expires")' "$RECORD")" $'true\ntrue'
}

@test "a name's address stays open past the end of an allow, if another allow covers it" {
    start_shell --allow-net echo.lab.test:7002
    gives ok tcp echo.lab.test 7002
    cordon allow "$SESSION" --net echo.lab.test:7001 --for 2s
    cordon allow "$SESSION" --net echo.lab.test:7001
    wait_until expiries_are 1
    # The kernel's own deadline is at most two seconds later, which a second allow measures.
    cordon allow "$SESSION" --net "$PRIVATE:7001" --for 2s
    wait_until expiries_are 2
    gives ok tcp "$ECHO" 7001
    gives ok tcp echo.lab.test 7001
}

@test "a deny ends on time, and leaves a lasting deny of the same place" {
    policy <<<"network: {allow: [\"echo.lab.test:7001\", \"$PRIVATE:7001\"]}"
    start_shell
    gives 'ok ok' tcp echo.lab.test 7001 tcp "$PRIVATE" 7001
    cordon deny "$SESSION" --net "$PRIVATE"
    cordon deny "$SESSION" --net echo.lab.test --net "$PRIVATE" --for 1s
    gives 'EPERM EPERM' tcp "$ECHO" 7001 tcp "$PRIVATE" 7001
    wait_until expiries_are 2
    gives 'ok ok EPERM' tcp "$ECHO" 7001 tcp echo.lab.test 7001 tcp "$PRIVATE" 7001
}

@test "a stopped supervisor is continued to end an allow" {
    start_shell
    cordon allow "$SESSION" --net "$PRIVATE:7001" --for 1s
    kill -STOP "$SUPERVISOR"
    wait_until expiries_are 1
    gives EPERM tcp "$PRIVATE" 7001
}

@test "a container's allow ends although its keeper was killed, and a lasting one stays" {
    policy <<<'exec: any'
    container_make box
    container_confine box
    container_start box
    cordon attach -q -p "$POLICY" --pid "$CONTAINER_PID"
    find_session
    cordon allow "$SESSION" --net "$PRIVATE:7002"
    cordon allow "$SESSION" --net "$PRIVATE:7001" --net echo.lab.test:7001 --for 2s
    assert_equal "$(container_exec box probe tcp "$PRIVATE" 7001 tcp echo.lab.test 7001)" 'ok ok'
    kill_locker "locks/$SESSION"
    wait_until expiries_are 2
    assert_event type=session.resume
    kill_locker "locks/$SESSION"
    cordon ps
    run container_exec box probe tcp "$PRIVATE" 7001 tcp "$ECHO" 7001 tcp echo.lab.test 7001 \
        tcp "$PRIVATE" 7002
    assert_equal "$output" 'EPERM EPERM ENOENT ok'
}

@test "a keeper takes over the terms that version 1 stored" {
    policy <<<"exec: any"$'\n'"network: {allow: [\"$PRIVATE:7001\"]}"
    container_make box
    container_confine box
    container_start box
    cordon attach -q -p "$POLICY" --pid "$CONTAINER_PID"
    find_session
    kill_locker "locks/$SESSION"
    # A keeper that was root kept its files in the live directory itself.
    local live=$CORDON_ROOT/run/cordon/sessions/$SESSION
    rm -f "$live/caller"
    cp "$REPO/tests/fixtures/terms-v1.json" "$live/terms.json"
    cordon ps
    assert_event type=grant action=expire rule="$PRIVATE:7001" user=ada
}

@test "allow says when a deny wins, and refuses bad input and require_signed" {
    policy <<<"network: {deny: [\"*.lab.test\", \"$PRIVATE:7001\"]}"
    start_shell
    run -2 cordon allow "$SESSION" --net echo.lab.test:7001
    assert_contains "$output" 'the deny rule *.lab.test beats'
    run -0 cordon allow "$SESSION" --net "$PRIVATE:7001-7002"
    assert_contains "$output" 'still beats a part'
    gives 'EPERM ok' tcp "$PRIVATE" 7001 tcp "$PRIVATE" 7002
    run -2 cordon allow "$SESSION" --net unix:/run/x
    run -2 cordon allow "$SESSION" --net 10.0.0.1/8
    run -2 cordon allow "$SESSION" --net "$ECHO:7001" --for soon
    run -2 cordon allow "$SESSION" --net "$ECHO:7001" --for 0s
    mkdir -p "$CORDON_ROOT/etc/cordon"
    printf '%s\n' 'version: 1' 'require_signed: true' >"$CORDON_ROOT/etc/cordon/config.yaml"
    run -2 cordon allow "$SESSION" --net "$ECHO:7001"
    assert_contains "$output" require_signed
    cordon deny "$SESSION" --net "$PRIVATE" --for 1h
    gives 'EPERM EPERM' tcp "$ECHO" 7001 tcp "$PRIVATE" 7002
}

# bats test_tags=engines
@test "allow --exec holds for its time" {
    policy <<<'exec: {deny: [/usr/bin/id]}'
    outside ok exec /usr/bin/true
    start_shell
    gives EACCES exec /usr/bin/true
    run -2 cordon allow "$SESSION" --exec id
    assert_contains "$output" exec.deny
    cordon allow "$SESSION" --exec true --for 1h
    gives ok exec /usr/bin/true
    cordon allow "$SESSION" --exec true --exec sh --for 1s
    wait_until expiries_are 1
    gives EACCES exec /usr/bin/true
    assert_event type=grant action=expire path=/usr/bin/true
    assert_event type=exec verdict=allow path=/usr/bin/true
    cordon allow "$SESSION" --exec true
    gives ok exec /usr/bin/true
}

@test "allow --exec adds a program among the libraries, one that the session made, and a library" {
    local helper=/usr/lib/git-core/git-sh-i18n--envsubst
    start_shell -w .
    gives 'ok ok EACCES EACCES EPERM' copy /usr/bin/true made copy /usr/bin/true /tmp/lib.so \
        exec ./made exec "$helper" map-code /tmp/lib.so
    cordon allow "$SESSION" --exec "$WORK/made" --exec "$helper" --exec /tmp/lib.so
    echo "$helper -v '\$started'" >&"$TO"
    hears started
    gives 'ok ok EACCES' exec ./made map-code /tmp/lib.so exec /usr/bin/true
    echo 'probe copy /usr/bin/false made >/dev/null; ./made; echo "$(($? == 1))"' >&"$TO"
    hears 0
}

@test "landlock says when it can add no more programs, and has room again after an end" {
    [[ $ENGINE == landlock ]] || skip "bpf-lsm has no such limit"
    local i flags=()
    for i in {1..33}; do cp /usr/bin/true "p$i" && flags+=(--exec "$WORK/p$i"); done
    start_shell -w .
    run -2 cordon allow "$SESSION" "${flags[@]}"
    assert_contains "$output" "can add 32 programs"
    cordon allow "$SESSION" --exec "$WORK/p1" --for 1s
    wait_until expiries_are 1
    cordon allow "$SESSION" --exec "$WORK/p33"
    gives 'EACCES ok ok' exec ./p1 exec ./p32 exec ./p33
}

@test "landlock copies a program with the caller's rights, and the session outlives a refusal" {
    [[ $ENGINE == landlock ]] || skip "bpf-lsm copies nothing"
    install -D -m 711 /usr/bin/true "$TEST_DIR/bin/closed"
    policy <<<"files: {read: [$TEST_DIR/bin]}"
    use_test_user
    start_shell
    run -2 cordon allow "$SESSION" --exec "$TEST_DIR/bin/closed" --for 1h
    assert_contains "$output" "Permission denied"
    gives EACCES exec "$TEST_DIR/bin/closed"
    expiries_are 1
}

# bats test_tags=engines,once,slow
@test "the kernel ends an allow while the supervisor is frozen, also for an open connection" {
    make_signs
    policy <<<"files: {write: [$SIGNS]}"
    start_shell --allow-exec /usr/bin/bash
    local freezer seconds=$((${LAB_SLOWDOWN:-1} * 2 + 4))
    freezer=$(findmnt -nfo TARGET -t cgroup2)$LAB_CGROUP/frozen
    find_supervisor
    mkdir -p "$freezer"
    echo "$SUPERVISOR" >"$freezer/cgroup.procs"
    # In this order, the program's time is up by when the address's is.
    cordon allow "$SESSION" --exec true --for "${seconds}s"
    cordon allow "$SESSION" --net "$PRIVATE:7001" --for "${seconds}s"
    # Once it is ready it starts one program only, since a second would wait for the supervisor.
    cat >"$SIGNS/script" <<END
exec 3<>/dev/tcp/$PRIVATE/7001 && /usr/bin/true && echo ready
while (exec 4<>/dev/tcp/$PRIVATE/7001) 2>/dev/null; do read -rt 0.2 <&3; done
echo late >&3; read -rt 1 <&3 || : >$SIGNS/cut
/usr/bin/true 2>/dev/null || : >$SIGNS/refused
: >$SIGNS/done
END
    echo "bash $SIGNS/script" >&"$TO"
    hears ready
    wait_until has_event type=exec verdict=allow path=/usr/bin/true
    echo 1 >"$freezer/cgroup.freeze"
    wait_until -t 20 test -e "$SIGNS/done" || true
    expiries_are 0 || rm -f "$SIGNS/cut"
    echo 0 >"$freezer/cgroup.freeze"
    [[ -e $SIGNS/cut && -e $SIGNS/refused ]]
    wait_until expiries_are 2
}

@test "nothing inside a session can allow anything" {
    local socket
    start_shell --ask=0 --allow-exec "$CORDON" --env "CORDON_ROOT=$CORDON_ROOT"
    socket=$CORDON_ROOT/run/cordon/sessions/$SESSION/control
    # The kernel says this only to a caller that has reached the socket.
    assert_equal "$(probe unix "$socket")" EPROTOTYPE
    gives ENOENT unix "$socket"
    echo "$CORDON allow $SESSION --net $PRIVATE:7001 2>/dev/null; echo \$?" >&"$TO"
    hears 2
    gives EPERM tcp "$PRIVATE" 7001
    run ! has_event type=grant
    cordon allow "$SESSION" --net "$PRIVATE:7001"
    gives ok tcp "$PRIVATE" 7001
}

@test "approve asks once for each denial, and ignores what was typed before the question" {
    start_shell --ask=0
    run -2 cordon approve </dev/null
    assert_contains "$output" 'needs a terminal'
    gives 'EPERM EPERM EPERM EPERM' tcp "$PRIVATE" 7001 tcp "$PRIVATE" 7001 \
        tcp "$PRIVATE" 7002 tcp "$PRIVATE" 7002
    # The ring is read in batches, so a lookup could be recorded before these.
    wait_until has_event verdict=deny port=7002
    gives ENOENT tcp echo.lab.test 7001
    run -0 python3 "$BATS_TEST_DIRNAME/approver.py" "$CORDON" \
        "$PRIVATE:7001=n" "$PRIVATE:7002=s" echo.lab.test:443=o
    gives 'EPERM ok' tcp "$PRIVATE" 7001 tcp "$PRIVATE" 7002
    assert_equal "$(jq -r 'select(.type == "grant") | has("expires")' "$RECORD")" $'false\ntrue'
}

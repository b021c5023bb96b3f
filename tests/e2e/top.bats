#!/usr/bin/env bats
# `cordon top` in a real terminal of 80 by 24, and `cordon show`.
# shellcheck disable=SC2154,SC2016
# bats file_tags=member

load helpers

setup() {
    common_setup
    policy <<END
include: [shell]
network: {allow: [www.lab.test]}
exec: {allow: [curl]}
limits: {memory: 256M, time: 1h, processes: 100}
END
}

teardown() {
    local id
    if [[ -S $TEST_DIR/tmux ]]; then
        terminal capture-pane -p
        terminal kill-server
    fi
    for id in $("$REAL_CORDON" ps --json | jq -r '.[].id'); do
        "$REAL_CORDON" stop "$id"
    done
    common_teardown
}

terminal() {
    LANG=C.UTF-8 tmux -u -S "$TEST_DIR/tmux" "$@"
}

open_top() {
    terminal -f /dev/null new-session -d -x 80 -y 24 \
        "LANG=C.UTF-8 PAGER= $CORDON top; echo left with \$?; sleep 100" 3>&- 4>&-
    wait_until shows 'cordon top: '
}

shows() {
    terminal capture-pane -p | grep -qE -- "$1"
}

lacks() {
    ! shows "$1"
}

# press KEY... PATTERN: and waits for that.
press() {
    terminal send-keys "${@:1:$#-1}"
    wait_until shows "${*: -1}"
}

long_session() {
    cordon start -q --engine "$ENGINE" -p "$POLICY" "$@" >/dev/null
}

@test "top shows sessions with their limits, follows their decisions, filters, resizes and leaves" {
    long_session --name first --label tenant=acme
    open_top
    long_session --name second
    wait_until shows '^first +\S+ +policy +[0-9]+s/1h +[0-9]+ +[0-9.]+[KM]/256M +[0-9]/102 '
    wait_until shows '^second '
    cordon exec first -- curl -s https://www.lab.test/
    run cordon exec second -- curl -s "http://$DECOY/"
    wait_until shows "^[0-9:]{8} second +deny connect tcp $DECOY:80 "
    shows ' first +allow connect tcp '
    press v '^DENIALS'
    lacks 'allow connect'
    press v / a c m e Enter '1 of 2 sessions'
    lacks second
    press Escape ': 2 sessions'

    terminal resize-window -x 30 -y 6
    wait_until shows '^/ filter'
    terminal resize-window -x 120 -y 40
    wait_until shows 'DENY/s +COMMAND'
    cordon stop first
    wait_until shows ': 1 session$'
    press q 'left with 0'
}

@test "top's keys allow, decline, deny, show the changes and stop" {
    long_session --name job --ask -w .
    open_top
    run cordon exec job -- sh -c 'date >made; curl -m1 -s http://198.51.100.20:7001; curl -m1 -s http://198.51.100.10:8080'
    wait_until shows 'WAITING FOR APPROVAL: 2'
    press Tab d 'WAITING FOR APPROVAL: 1'
    press a 'Allow job .*: 198.51.100.10:8080_'
    press Enter 'Allowed 198.51.100.10:8080'
    wait_until lacks WAITING
    cordon exec job -- curl -s http://198.51.100.10:8080

    press d 'Deny job'
    press www.lab.test Enter 'Denied www.lab.test'
    run -6 cordon exec job -- curl -s https://www.lab.test/
    press c 'Press Enter'
    shows '^\+\+\+ b/made'
    press Enter 'cordon top'
    press s 'Stop job\?'
    press Escape '^/ filter'
    cordon exec job -- true
    press s Enter 'Press Enter'
    press Enter ': 0 sessions'
}

@test "top shows what a session chose as text" {
    long_session --name job --label $'note=\e]2;owned\a'
    open_top
    run cordon exec job -- sh -c 'cd /tmp; cp /bin/true "$1"; "./$1"' - $'\e[2J\e]2;owned\a日本\xff'
    wait_until shows 'deny exec .*033\[2J'
    shows '^job '
    assert_equal "$(terminal display -p '#{pane_title}' | grep -c owned)" 0
}

@test "a member's top has only its own sessions" {
    caller_is_member || skip 'root sees every session'
    "$REAL_CORDON" start -q --name roots >/dev/null
    long_session --name mine
    open_top
    wait_until shows '^mine '
    shows ': 1 session$'
}

@test "top needs a terminal that it can draw on" {
    run -2 cordon top
    assert_contains "$output" 'it needs a terminal'
    run -2 script -qec "env TERM=dumb $CORDON top" /dev/null
    assert_contains "$output" 'cannot move its cursor'
}

@test "stop ends a session of run too, which then exits with 137" {
    start_session --name job -- sleep 100 2>"$TEST_DIR/said"
    local running=$! status=0
    wait_until cordon events job
    wait_until cordon stop job
    wait "$running" || status=$?
    assert_equal "$status" 137
    file_has "$TEST_DIR/said" 'ended the session with `cordon stop`'
}

@test "show sums a session up on one screen" {
    echo '
credentials: {token: {issuer: jwt, audience: a.test}}' >>"$POLICY"
    run session -q --name job --label tenant=acme -w . -- bash -c '
        curl -s https://www.lab.test/ https://www.lab.test/; cat /run/credentials/token >/dev/null
        touch file-{1..300} "$(printf "\\033[2J")"
        for port in {1..40}; do curl -s "http://$1:$port/"; done; curl -s "http://$1:7/"' - "$DECOY"
    run -0 cordon show job
    echo "$output"
    ((${#lines[@]} <= 23 && $(wc -L <<<"$output") <= 100))
    assert_contains "$output" $'\nstate        ended (exit 7), '
    assert_contains "$output" $'\nlabels       tenant=acme'
    assert_contains "$output" $'\nprograms     curl (42), '
    assert_contains "$output" $'\nreached      www.lab.test:443'
    assert_contains "$output" $'\ndenied       '"$DECOY:7 (2), $DECOY:1"
    assert_contains "$output" 'token read'
    assert_contains "$output" $'\nunapplied    301 added\n             \\x1b[2J, file-1, '
    [[ $output =~ and\ 2[0-9][0-9]\ more$ ]]
}

@test "policy explain takes a session, with the changes to its rules" {
    long_session --name job --allow-net api.lab.test
    cordon allow job --net echo.lab.test:7001
    cordon allow job --net echo.lab.test:7002 --for 100ms
    cordon allow job --listen 0:3000
    cordon deny job --net www.lab.test
    wait_until sh -c '"$0" events job --type grant | grep -q action.:.expire' "$CORDON"
    run -1 cordon policy explain job api.lab.test echo.lab.test:{7001,7002} www.lab.test curl
    assert_equal "$(cut -d' ' -f1 <<<"$output" | xargs)" 'allowed allowed denied denied allowed'
    assert_contains "$output" 'cordon deny'
    run -2 cordon policy explain absent curl
    assert_contains "$output" 'absent'
}

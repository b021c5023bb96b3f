# Watching sessions: the filters and formats of `events`, and `metrics`.
# shellcheck disable=SC2016,SC2154

load helpers

# stored ID: puts the version 1 fixture in the store. Sets KEPT to its record.
stored() {
    KEPT=$CORDON_ROOT/var/lib/cordon/sessions/$1/record.jsonl
    install -D "$REPO/tests/fixtures/record-v1/record.jsonl" "$KEPT"
}

# The fixture, and a session cut off by a reboot that has the kinds of line which the fixture lacks.
store_every_kind() {
    stored 3f9c1e0a77b2
    stored 000000000002
    jq -nc '{type: "session.start", mode: "audit"},
        {type: "session.resume", message: "taken over"},
        {type: "connect", verdict: "deny", enforced: false, address: "192.0.2.1", port: 80, count: 4},
        {type: "connect", verdict: "deny", reason: "inbound", address: "192.0.2.2", port: 81},
        {type: "connect", verdict: "deny", reason: "socket-kind"},
        {type: "connect", verdict: "deny", protocol: "unix", path: "/run/a"},
        {type: "dns", verdict: "deny"},
        {type: "exec", verdict: "deny"},
        {type: "http", verdict: "allow", method: "POST", host: "a.test", path: "/v1", status: 200},
        {type: "http", verdict: "deny", reason: "http-malformed", method: "PROPFIND"},
        {type: "credential", verdict: "allow", action: "read", name: "a", pid: 7},
        {type: "credential", action: "fail", name: "a", message: "refused"},
        {type: "grant", action: "deny", rule: "a.test", user: "root"},
        {type: "seal"}, {type: "of-a-later-version"}' |
        jq -c '{v: 1, seq: input_line_number, time: "2026-01-06T10:00:00.000000Z",
            session: "000000000002"} + .' >"$KEPT"
}

seqs() {
    cordon events "$@" | jq -sr 'map(.seq) | join(" ")'
}

on_terminal() {
    script -qec "env TERM=xterm $1 $CORDON events ${*:2}" /dev/null
}

metric() {
    cordon metrics -o - | awk -v name="cordon_$1" '$1 == name { print $2 }'
}

metric_is() {
    [[ $(metric "$1") == "$2" ]]
}

configure() {
    mkdir -p "$CORDON_ROOT/etc/cordon"
    printf '%s\n' 'version: 1' "$@" >"$CORDON_ROOT/etc/cordon/config.yaml"
}

@test "events filters by type, verdict and time, and leaves the lines as they are" {
    stored 3f9c1e0a77b2
    assert_equal "$(seqs --type dns,EXEC --type lost)" "3 4 6"
    assert_equal "$(seqs --type session)" "1 7"
    assert_equal "$(seqs --verdict allow --type dns,connect)" 4
    assert_equal "$(seqs --since 2026-01-05T11:00:00.1+01:00 --until 2026-01-05T10:00:00.2Z)" "4 5"
    assert_equal "$(seqs --until 2026-01-05)$(seqs --until 1970-01-01)$(seqs --since 10m)" ""
    cordon events --since 2026-01-05 --until 10m | cmp - "$KEPT"
    session -q -- true
    assert_equal "$(seqs --since 10m --type session.start)" 1
    run -0 timeout 10 "$CORDON" events -f --until 1m
    assert_equal "$output" ''
    timeout 10 "$CORDON" events -f --since 2026-01-05 --until 10m | cmp - "$KEPT"

    run -2 cordon events --type conect
    assert_contains "$output" '--type: "conect" is unknown: use connect, dns'
    run -2 cordon events --verdict ''
    run -2 cordon events --since 2026-02-30
    assert_contains "$output" '--since: "2026-02-30" is not a time'
    run -2 cordon events --since 1m --until 1h
    run -2 cordon events -f --cursor a --until 1h
}

@test "events, ps and metrics pick sessions by name, user, policy and label" {
    local options
    cordon run -q --name job --label tenant=a -- true
    cordon run -q --name job --label tenant=b --label night= -p shell -- true
    cordon run -q --label tenant=b -- true
    while read -r count options; do
        read -ra options <<<"$options"
        assert_equal "$(cordon events --type session.end "${options[@]}" | wc -l)" "$count"
        assert_equal "$(cordon ps -a --json "${options[@]}" | jq length)" "$count"
        assert_contains "$(cordon metrics "${options[@]}")" "{state=\"ended\",mode=\"enforce\"} $count"
    done <<END
2 --name job
2 --label tenant=b
3 --label tenant
1 --label tenant=b --label night
1 --name job --policy shell
0 --label tenant=
0 --user nobody
3 --user $(cordon ps -a --json | jq '.[0].uid')
END
    assert_equal "$(cordon ps --json --name job | jq length)" 2
    run -0 cordon events job --type session.start
    assert_contains "$output" '1 older session had this name; `cordon events --name job` prints them all'
    run -2 cordon ps --label =b
    assert_contains "$output" '--label: it needs a key'

    background cordon events -f --label tenant=c --since 1h --type session.end >"$TEST_DIR/followed"
    cordon run -q --label tenant=b -- true
    cordon run -q --label tenant=c -- true
    wait_until test -s "$TEST_DIR/followed"
    assert_equal "$(jq -r .session "$TEST_DIR/followed")" "$(cordon ps -a --json --label tenant=c | jq -r '.[].id')"
}

@test "a line that is damaged past its beginning is passed over, whatever the filter" {
    cordon run -q -- true
    find_session
    sed -i '2s/,"hash/,hash/;1s/"command":/"command"/' "$CORDON_ROOT/var/lib/cordon/sessions/$SESSION/record.jsonl"
    run -1 --separate-stderr cordon events "$SESSION" --type connect
    assert_contains "$stderr" 'damaged line at byte 0 '
    run -1 --separate-stderr cordon events "$SESSION"
    jq . <<<"$output"
}

@test "text is coloured only where that is wanted, and has seals only on request" {
    store_every_kind
    assert_contains "$(on_terminal NO_COLOR=)" $'\e[1;31mconnect       deny \e[0m'
    assert_contains "$(on_terminal NO_COLOR=)" $'\e[33mconnect       deny \e[0m 192.0.2.1:80'
    refute_contains "$(on_terminal NO_COLOR=1; on_terminal TERM=dumb; cordon events --format text)" $'\e'
    refute_contains "$(on_terminal NO_COLOR= --format json)" $'\e'
    assert_contains "$(NO_COLOR=1 cordon events --format text --color always)" $'\e'
    refute_contains "$(cordon events --format text)" " seal "
    assert_contains "$(cordon events --format text --type seal)" " seal "
}

@test "a follower loses nothing across rotations" {
    configure 'record: {part_size: 64K}'
    policy <<<'exec: {allow: [bash, /usr/bin/true]}'
    mkfifo go
    exec 5<>go
    start_session -q --name busy -- bash -c 'read -r; for i in {1..150}; do /usr/bin/true "$i" "$0"; done
        for i in {1..1500}; do : 2>&- <>"/dev/tcp/127.0.0.1/$((20000 + i))"; done; exit 0' "$(printf %0500d 0)" <&5
    wait_until cordon events busy >/dev/null 2>&1
    background "$CORDON" events -f busy >followed
    local follower=$!
    wait_until test -s followed
    echo >&5
    wait "$follower"
    compgen -G "$CORDON_ROOT/var/lib/cordon/sessions/*/record.*-*" >/dev/null
    cordon events busy | cmp - followed
    jq -se 'map(.seq) == [range(1; length + 1)] and last.type == "session.end"' followed
}

@test "every line is an OCSF event with what its class requires" {
    store_every_kind
    session -q -- true
    cordon events --format ocsf >mapped
    run -0 jq -rf "$REPO/tests/e2e/ocsf.jq" mapped
    assert_equal "$output" ""
    assert_equal "$(jq -c .unmapped mapped)" "$(cordon events | jq -c .)"
    assert_equal "$(jq -sc '.[:7] | map(.type_uid)' mapped)" "[600203,300401,100701,400301,400105,99,600204]"
    assert_equal "$(jq -sc '.[4] | [.time, .count, .dst_endpoint.ip, .actor.process.pid, .disposition_id]' mapped)" \
        '[1767607200123,3,"2001:db8:bad::9",4242,2]'
    assert_equal "$(jq -c 'select(.unmapped.reason == "inbound") | [.src_endpoint.ip, .dst_endpoint.port]' mapped)" \
        '["192.0.2.2",81]'
    assert_equal "$(jq -c 'select(.unmapped.enforced == false) | [.activity_name, .action_id, .disposition]' mapped)" \
        '["Open",1,"Logged"]'

    jq 'del(.process.file.name)' mapped >broken
    assert_contains "$(jq -rf "$REPO/tests/e2e/ocsf.jq" broken)" "process: file: no name"
}

@test "metrics count ended, crashed and running sessions, and promtool accepts them" {
    cordon metrics | promtool check metrics
    store_every_kind
    assert_equal "$(metric 'sessions{state="ended",mode="enforce"}')" 1
    assert_equal "$(metric 'sessions{state="crashed",mode="audit"}')" 1
    assert_equal "$(metric 'decisions{type="connect",verdict="deny"}')" 6
    assert_equal "$(metric 'decisions{type="connect",verdict="unenforced"}')" 4
    assert_equal "$(metric lost_events)" 7

    policy <<<'credentials: {token: {issuer: jwt, audience: a.test}}'
    start_session -q --allow-exec sleep -- sleep 60
    local running=$!
    wait_until metric_is credentials 1
    assert_equal "$(metric 'sessions{state="running",mode="enforce"}')" 1
    cordon metrics | promtool check metrics
    stop "$running"
    assert_equal "$(metric credentials)" 0

    echo '{"v":2}' >"$KEPT"
    run -1 cordon metrics
    assert_contains "$output" "cordon_unreadable_records 1"
}

@test "metrics replace a file in one step, and with the caller's rights" {
    mkdir out
    echo old >out/cordon.prom
    ln out/cordon.prom held
    cordon metrics -o out/cordon.prom
    assert_equal "$(<held) $(stat -c %a out/cordon.prom) $(ls -A out)" "old 644 cordon.prom"
    promtool check metrics <out/cordon.prom
    mkfifo pipe
    run -2 cordon metrics -o pipe
    assert_contains "$output" "not a regular file"

    configure 'metrics: {file: relative.prom}'
    run -2 cordon metrics
    assert_contains "$output" "config.yaml:2:"
    mkdir -m 700 "$TEST_DIR/roots"
    configure "metrics: {file: $TEST_DIR/roots/a.prom}"
    use_test_user
    run -0 cordon metrics
    assert_equal "$output" ""
    grep -q ^cordon_sessions "$TEST_DIR/roots/a.prom"
    run -2 cordon metrics -o "$TEST_DIR/roots/b.prom"
    assert_contains "$output" "Permission denied"
}

@test "metrics show what a sink is owed" {
    stored 3f9c1e0a77b2
    configure "sinks: [{name: copy, type: file, path: $WORK/copy}]"
    assert_equal "$(metric 'sink_owed_lines{sink="copy"}')" 7
    cordon metrics | promtool check metrics
    cordon forward --once
    assert_equal "$(metric 'sink_owed_lines{sink="copy"}')" 0
}

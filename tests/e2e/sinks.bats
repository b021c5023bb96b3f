# Sinks, against the real rsyslog, journald and logrotate.
# shellcheck disable=SC2154,SC2016

load helpers

setup() {
    common_setup
    RECEIVED=$TEST_DIR/received
    CONFIG=$CORDON_ROOT/etc/cordon/config.yaml
    mkdir -p "${CONFIG%/*}"
    policy <<<'exec: {allow: [sh, sleep, cp]}'
}

teardown() {
    rm -f "$CONFIG"
    local left=0
    wait_until forwarder_is 'not running' || left=1
    common_teardown && return "$left"
}

# sinks SINK...: each is what goes between the braces.
sinks() {
    { echo $'version: 1\nsinks:' && printf '  - {%s}\n' "$@"; } >"$CONFIG.new"
    mv "$CONFIG.new" "$CONFIG"
}

status_has() {
    [[ $(cordon forward --status) == *"$1"* ]]
}

forwarder_is() {
    status_has "forwarder: $1"
}

listens() {
    [[ $(ss -Hltun 'sport = 5514') ]]
}

# start_rsyslog MODULE [PARAMETER...]: on 127.0.0.1:5514. It logs its own parse of each message.
start_rsyslog() {
    cat >"$TEST_DIR/rsyslog.conf" <<END
global(maxMessageSize="1m" DefaultNetstreamDriverCAFile="$LAB/ca.pem"
    DefaultNetstreamDriverCertFile="$TEST_DIR/server.pem"
    DefaultNetstreamDriverKeyFile="$TEST_DIR/server.key")
module(load="$1" ${*:2})
input(type="$1" address="127.0.0.1" port="5514")
template(name="whole" type="string" string="%msg%\n")
template(name="head" type="string" string="%pri-text% %msgid% %structured-data%\n")
if \$app-name == "cordon" then {
    action(type="omfile" file="$RECEIVED" template="whole")
    action(type="omfile" file="$RECEIVED.head" template="head")
}
END
    background /usr/sbin/rsyslogd -n -iNONE -f "$TEST_DIR/rsyslog.conf" 2>>"$TEST_DIR/rsyslog.log"
    RSYSLOG=$!
    wait_until listens
}

# certify NAME ALTERNATIVE: by the lab's CA.
certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 -subj "/CN=$1" \
        -keyout "$TEST_DIR/$1.key" -out "$TEST_DIR/$1.pem" -CA "$LAB/ca.pem" -CAkey "$LAB/ca.key" \
        -addext basicConstraints=CA:false -addext "subjectAltName=$2" 2>/dev/null
}

denied_session() {
    run -126 session sh -c /usr/bin/id
}

all_was_received() {
    [[ -s $RECEIVED && $(sort -u "$RECEIVED") == "$(cordon events --format json | sort)" ]]
}

has_unread_bytes() {
    ss -Htn 'sport = 5514' | awk '$2 > 0 { found = 1 } END { exit !found }'
}

@test "rsyslog misses nothing over TCP across its restart and its death with lines unread" {
    sinks 'type: syslog, transport: tcp, host: 127.0.0.1, port: 5514'
    start_rsyslog imtcp
    start_session sh -c 'i=0; while sleep 0.05; do i=$((i + 1)); /usr/bin/id $i; done' 2>/dev/null
    local busy=$!
    wait_until file_has "$RECEIVED" '"deny"'
    assert_equal "$(ss -Htne 'dport = 5514' | grep -o 'uid:[0-9]*' | sort -u)" uid:65524
    stop "$RSYSLOG"
    wait_until status_has failing
    start_rsyslog imtcp
    : >"$RECEIVED.head"
    wait_until test -s "$RECEIVED.head"
    kill -STOP "$RSYSLOG"
    stop "$busy"
    wait_until has_unread_bytes
    sleep 2.5 # longer than a connection must outlast its last line
    kill -KILL "$RSYSLOG"
    run ! all_was_received
    start_rsyslog imtcp
    wait_until -t 20 forwarder_is 'not running'
    all_was_received
    jq -r .seq "$RECEIVED" | paste - "$RECEIVED" | sort -nu | cut -f2 | cordon verify -
    find_session
    file_has "$RECEIVED.head" "authpriv.info session.end [cordon@32473 session=\"$SESSION\" seq="
}

@test "TLS refuses a server of another name or CA, and shows a client certificate" {
    local tls=(imtcp 'StreamDriver.Name="ossl" StreamDriver.Mode="1"'
        'StreamDriver.AuthMode="x509/certvalid"')
    local sink='type: syslog, host: 127.0.0.1, port: 5514'
    local keys="cert_file: $TEST_DIR/client.pem, key_file: $TEST_DIR/client.key"
    denied_session
    certify client DNS:client.lab.test
    certify server DNS:other.lab.test
    start_rsyslog "${tls[@]}"
    sinks "$sink, $keys"
    run -1 cordon forward --once
    assert_contains "$output" 'does not match'
    stop "$RSYSLOG"

    certify server IP:127.0.0.1
    start_rsyslog "${tls[@]}"
    sinks "$sink, $keys, ca_file: $TEST_DIR/client.pem"
    run -1 cordon forward --once
    assert_contains "$output" "refused the server's certificate"
    sinks "$sink"
    run -1 cordon forward --once
    [[ ! -s $RECEIVED ]]
    sinks "$sink, $keys, ca_file: $LAB/ca.pem"
    cordon forward --once
    all_was_received
}

@test "UDP catches up once the port is open, and rm and prune wait for it" {
    denied_session
    find_session
    sinks 'type: syslog, transport: udp, host: 127.0.0.1, port: 5514'
    run -1 cordon forward --once
    run -2 cordon rm "$SESSION"
    assert_contains "$output" "the sink syslog has not had all of session $SESSION"
    run cordon prune --older-than 0
    [[ -e $RECORD ]]
    run cordon doctor
    assert_contains "$output" 'syslog: failing'
    start_rsyslog imudp
    cordon forward --once
    cmp "$RECEIVED" "$RECORD"
    cordon rm "$SESSION"
}

@test "a filter keeps denials and signed lines, and a dead sink holds up no other" {
    start_rsyslog imtcp
    sinks 'name: dead, type: syslog, transport: tcp, host: 127.0.0.1, port: 5515' \
        'type: syslog, transport: tcp, host: 127.0.0.1, port: 5514, denied: true, types: exec'
    denied_session
    wait_until file_has "$RECEIVED" session.end
    assert_equal "$(jq -r 'select(.type != "seal") | .verdict // .type' "$RECEIVED" | xargs)" \
        'deny session.end'
    assert_equal "$(grep -c '"type":"seal"' "$RECEIVED")" "$(record .type | grep -c '^seal')"
    find_session
    cordon verify --seals "$RECEIVED" "$SESSION"
    run -1 cordon forward --status
    assert_contains "$output" 'Connection refused'
}

@test "the OCSF file has each line once, across logrotate, a new config and racing sessions" {
    local log=$TEST_DIR/log/ocsf.json pids=() i
    background "$CORDON" forward
    local service=$!
    wait_until forwarder_is running
    denied_session
    sinks "type: file, path: $log"
    wait_until status_has ' ok '
    stop "$service"
    echo "$log {"$'\nrotate 1\ncreate\n}' >"$TEST_DIR/logrotate.conf"
    /usr/sbin/logrotate -f -s "$TEST_DIR/logrotate.state" "$TEST_DIR/logrotate.conf"
    for i in 0 1 2 3 4 5; do
        (sleep "0.$((i * 15))" && session sh -c :) &
        pids+=($!)
    done
    wait "${pids[@]}"
    wait_until forwarder_is 'not running'
    [[ -s $log && -s $log.1 ]]
    assert_equal "$(jq .class_uid "$log.1" "$log" | grep -c '^[0-9]')" \
        "$(cordon events --format json | wc -l)"
}

journal() {
    journalctl -q --all -D /run/log/journal/*.lab "$@"
}

journal_has_end() {
    [[ $(journal CORDON_TYPE=session.end) ]]
}

start_journald() {
    # An instance for a namespace leaves the kernel's log and audit settings alone.
    printf '[Journal]\nStorage=volatile\n' >/etc/systemd/journald@lab.conf
    [[ -s /etc/machine-id ]] || systemd-id128 new >/etc/machine-id
    mkdir -p /run/systemd/journal{,.lab} /run/log/journal
    ln -sf ../journal.lab/socket /run/systemd/journal/socket
    background /usr/lib/systemd/systemd-journald lab
    wait_until test -S /run/systemd/journal/socket
}

@test "journald gets fields to filter on, which a session cannot forge, and large lines" {
    start_journald
    sinks 'type: journald'
    local forger=/tmp/$'x\nCORDON_FORGED=1' large
    printf -v large '%0100000d' 0
    run -126 session sh -c 'cp /usr/bin/id "$0"; "$0"' "$forger" "$large" "$large" "$large"
    find_session
    wait_until journal_has_end
    assert_equal "$(journal -o json CORDON_SESSION="$SESSION" | jq -r .CORDON_RECORD)" "$(<"$RECORD")"
    assert_contains "$(journal -o json -p warning CORDON_VERDICT=deny | jq -r .CORDON_PATH)" \
        'x\x0aCORDON_FORGED=1'
    assert_equal "$(journal CORDON_FORGED=1)" ''
    rm /run/systemd/journal/socket
}

has_all_lines() {
    (($(journal -o json CORDON_SESSION="$SESSION" | wc -l) == $(wc -l <"$RECORD")))
}

# forward_many OPTION: forwards a new session of 200 lines, and prints the shortest time in which
# journald got 50 of them, in milliseconds.
forward_many() {
    rm -f "$CONFIG"
    session sh -c 'i=0; while [ $((i += 1)) -le 200 ]; do sleep 0; done' && find_session &&
        sinks 'type: journald' && cordon forward "$1" && wait_until has_all_lines || return
    journal -o json CORDON_SESSION="$SESSION" | jq -s 'map(._SOURCE_REALTIME_TIMESTAMP | tonumber) |
        [range(length - 50) as $i | .[$i + 50] - .[$i]] | min / 1000 | floor'
}

# journald applies its limit only to a process in a unit, which the lab has none of.
@test "a forwarder that a session starts stays under journald's 10,000 lines in 30 s" {
    start_journald
    run -0 forward_many --once
    ((output < 150))
    run -0 forward_many --until-idle
    ((output > 150))
    rm /run/systemd/journal/socket
}

start_collector() {
    background python3 -B "$BATS_TEST_DIRNAME/collector.py" "$TEST_DIR" "$@" 2>>"$TEST_DIR/collector.log"
    wait_until listens
    printf '\xef\xbb\xbf lab-token\r\n\r\n' >"$TEST_DIR/token"
}

tenant_session() {
    run -126 session --name job --label 'tenant=a"]\b' -- sh -c /usr/bin/id "$@"
    find_session
}

@test "an OTLP collector gets the whole chain over TLS, through a busy spell and a limit on size" {
    tenant_session
    certify server IP:127.0.0.1
    start_collector "$TEST_DIR"/server.{pem,key}
    printf '%s\n' '503 ' '429 ' >"$TEST_DIR/answers"
    echo 2500 >"$TEST_DIR/limit"
    sinks "type: otlp, url: 'https://127.0.0.1:5514', token_file: $TEST_DIR/token, ca_file: $LAB/ca.pem"
    run -0 cordon forward --once
    jq -r .body "$TEST_DIR/otlp" | cordon verify -
    run -0 jq -c 'select(."cordon.verdict" == "deny") | del(.body)' "$TEST_DIR/otlp"
    assert_equal "$output" '{"severity":"WARN","cordon.session":"'"$SESSION"'","cordon.type":"exec","cordon.verdict":"deny","cordon.session_name":"job","cordon.session_user":"root","cordon.policy":"policy","cordon.label.tenant":"a\"]\\b"}'

    denied_session
    wait_until forwarder_is 'not running'
    certify server DNS:other.lab.test
    sinks "type: otlp, name: other, url: 'https://localhost:5514', token_file: $TEST_DIR/token"
    run -1 cordon forward --once
    assert_contains "$output" certificate
}

@test "Splunk's collector catches up after each kind of refusal, and a huge line does not block it" {
    local huge answer
    huge=$(head -c 120000 /dev/zero | tr '\0' x)
    tenant_session "$huge"{1..9}
    start_collector
    echo '# for the tests
          Authorization: Splunk wrong' >"$TEST_DIR/headers"
    sinks "type: splunk, url: 'http://localhost:5514/', headers_file: $TEST_DIR/headers, format: ocsf"
    run -1 cordon forward --once
    assert_contains "$output" 'http://localhost:5514/services/collector/event: the server answered 403: Invalid token'
    sed -i s/wrong/lab-token/ "$TEST_DIR/headers"
    for answer in '500 ' '200 <html>Sign in</html>'; do
        echo "$answer" >"$TEST_DIR/answers"
        run -1 cordon forward --once
        run -2 cordon rm "$SESSION"
    done
    run -0 cordon forward --once
    assert_equal "$(jq -s 'map(.event.unmapped.seq)' "$TEST_DIR/splunk")" "$(cordon events job | jq -s 'map(.seq)')"
    assert_equal "$(jq -sc '.[0] | [.sourcetype, .event.unmapped.truncated, .fields.session_name]' "$TEST_DIR/splunk")" \
        '["cordon:ocsf",true,"job"]'
    run -0 cordon rm "$SESSION"
}

@test "what an OTLP collector throws away is not sent again, and the status says so" {
    denied_session
    start_collector
    echo '200 {"partialSuccess": {"rejectedLogRecords": "2"}}' >"$TEST_DIR/answers"
    sinks "type: otlp, url: 'http://127.0.0.1:5514', token_file: $TEST_DIR/token"
    run -0 cordon forward --once
    run -1 cordon forward --status
    assert_contains "$output" 'threw 2 lines away'
    assert_contains "$output" 'failing  0 '
}

@test "each syslog message and OCSF event says whose it is, and root reads no record for them" {
    sinks 'type: syslog, transport: tcp, host: 127.0.0.1, port: 5514' "type: file, path: $TEST_DIR/ocsf"
    start_rsyslog imtcp
    start_session --name job --label 'tenant=a"]\b' -- sh -c '/usr/bin/id; sleep 100' 2>/dev/null
    local running=$! renderer
    wait_until file_has "$RECEIVED.head" 'verdict="deny" name="job" user="root" policy="policy" label="tenant=a\"\]\\b"]'
    wait_until file_has "$TEST_DIR/ocsf" Blocked
    assert_equal "$(jq -c '[.actor.session.uid_alt, .actor.user.name, .policy.name, .metadata.tags]' "$TEST_DIR/ocsf" | sort -u)" \
        '["job","root","policy",[{"name":"tenant","value":"a\"]\\b"}]]'
    renderer=$(pgrep -P "$(pgrep -d, -P "$(cordon forward --status | grep -oP 'pid \K\d+')")" -x cordon-render | head -1)
    assert_equal "$(awk '/^(Uid|CapPrm|Seccomp):/ { print $2 }' "/proc/$renderer/status" | xargs)" '65528 0000000000000000 2'
    # The next line gets another.
    kill -KILL "$renderer"
    stop "$running"
    wait_until -t 20 forwarder_is 'not running'
    all_was_received
}

@test "a bad sink is refused with its place" {
    local sink message
    while IFS='|' read -r sink message; do
        sinks 'type: journald' "$sink"
        run -2 cordon forward --status
        assert_contains "$output" config.yaml:4:
        assert_contains "$output" "$message"
    done <<'END'
type: syslog|needs "host"
type: syslog, host: "a.test:514"|keys of their own
type: syslog, host: a.test, port: 70000|not a port
type: syslog, host: a.test, transport: tcp, ca_file: /ca.pem|only for syslog over tls
type: syslog, host: a.test, cert_file: /a.pem|needs "key_file"
type: file, path: ocsf.json|relative
type: file, path: /a, types: [conect]|conect
type: file, path: /a, name: ../a|cannot name a sink
type: otlp|needs "url"
type: otlp, url: logs.test:4318|not a URL
type: otlp, url: "https://ada:pw@logs.test"|has a login
type: splunk, url: "https://logs.test"|needs "token_file"
type: splunk, url: "http://localhost.test", token_file: /a|only for an https:// URL
type: journald|two sinks
END
}

#!/usr/bin/env bats
# --listen: a session's servers, opened to the host's localhost.
# shellcheck disable=SC2154,SC2016
# bats file_tags=member

load helpers

setup() {
    common_setup
    IDS=()
    policy <<<'exec: any'
}

teardown() {
    local id
    for id in "${IDS[@]}"; do cordon stop "$id" 2>/dev/null || true; done
    common_teardown
}

# begin [OPTION...]: sets ID. What cordon says goes to $TEST_DIR/said.
begin() {
    ID=$(cordon start -p "$POLICY" --engine "$ENGINE" "$@" 2>"$TEST_DIR/said")
    IDS+=("$ID")
    find_session
}

# serve ADDRESS ANSWER: a server of the last session, with socat's addresses. Prints what cordon said.
serve() {
    cordon exec "$ID" -- sh -c 'rm -f /tmp/log; socat -d -d "$0,fork,reuseaddr" "$1" >/dev/null 2>/tmp/log &
        until grep -qs "listening on" /tmp/log; do sleep 0.05; done' "$@" 2>&1
}

# ask ADDRESS: the answer of the server there.
ask() {
    socat -T 30 -u "TCP:$1,connect-timeout=${2:-30}" -
}

is_closed() {
    [[ -z $(ask "$1" 1 2>/dev/null) ]]
}

# bats test_tags=kernel,once
@test "listen: a server that no one can reach is named, and the remedy opens it without a restart" {
    begin
    run -0 serve TCP4-LISTEN:5173 'EXEC:echo inside'
    assert_contains "$output" '/usr/bin/socat'
    assert_contains "$output" 'serves port 5173, which only the session can reach'
    assert_event type=connect reason=unreachable port=5173
    is_closed 127.0.0.1:5173

    local remedy
    read -ra remedy <<<"${output##*open it with }"
    run -0 cordon allow "$ID" "${remedy[@]}"
    assert_equal "$output" localhost:5173
    assert_equal "$(ask 127.0.0.1:5173) $(ask '[::1]:5173')" 'inside inside'
    assert_event type=grant action=allow port=5173 host_port=5173
    wait_until has_event type=connect verdict=allow rule=listen port=5173

    cordon stop "$ID"
    begin "${remedy[@]}"
    run -0 serve 'TCP6-LISTEN:5173,bind=[::1]' 'EXEC:echo again'
    assert_equal "$output" ''
    assert_equal "$(ask 127.0.0.1:5173)" again
    run ! in_internet socat -u "TCP:$HOST:5173,connect-timeout=1" -
}

# bats test_tags=sanitized
@test "listen: sessions each serve 3000, at ports that a person and a script can learn" {
    local i addresses=()
    for i in 0 1 2; do
        begin --listen 0:3000
        serve TCP4-LISTEN:3000 "EXEC:echo session $i"
        addresses+=("$(cordon allow "$ID" --listen 0:3000)")
        assert_contains "$(<"$TEST_DIR/said")" "port 3000 is open at ${addresses[i]}"
        assert_equal "localhost:$(record 'select(.type == "grant") | .host_port')" "${addresses[i]}"
    done
    for i in 0 1 2; do
        assert_equal "$(ask "${addresses[i]}")" "session $i"
    done
    is_closed localhost:3000
    cordon stop "$ID"
    is_closed "${addresses[2]}"
}

@test "listen: large streams and half-closes pass, and so does the last answer of a run" {
    head -c 20M /dev/urandom >"$TEST_DIR/sent"
    start_session -q --listen 8000:3000 -- socat -t 30 TCP4-LISTEN:3000 EXEC:sha256sum
    local cordon=$!
    is_served() { ss -Htln 'sport = 3000' | grep -q .; }
    wait_until is_served
    assert_equal "$(socat -t 30 - TCP:localhost:8000 <"$TEST_DIR/sent")" "$(sha256sum <"$TEST_DIR/sent")"
    wait "$cordon"
}

@test "listen: a service of the host never answers for the session, and a taken port is named" {
    background socat TCP4-LISTEN:3000,fork,reuseaddr 'EXEC:echo host'
    wait_until ask 127.0.0.1:3000
    begin --listen 8000:3000
    is_closed 127.0.0.1:8000
    run -2 cordon allow "$ID" --listen 3000
    assert_contains "$output" "cannot take the host's port 3000"
    assert_contains "$output" '--listen 0:3000'
    run -2 cordon allow "$ID" --listen 8000:3001
    run -125 session --listen 3000 -- echo started
    refute_contains "$output" started
}

@test "listen: a session that waits for its own server is refused, not denied" {
    run -1 session --listen 3000 -- socat -u TCP:localhost:3000 -
    assert_contains "$output" 'Connection refused'
    refute_event verdict=deny
}

@test "listen: --for closes the port and its connections, and leaves the session's own" {
    begin
    serve TCP4-LISTEN:3000 'SYSTEM:echo hello; cat'
    cordon exec "$ID" -- sh -c 'socat -u TCP:localhost:3000 /tmp/own,creat >/dev/null 2>&1 & echo $! >/tmp/pid'
    cordon allow "$ID" --listen 3000 --for 1h
    background socat -u TCP:localhost:3000 - >"$TEST_DIR/held"
    local client=$!
    wait_until file_has "$TEST_DIR/held" hello
    cordon allow "$ID" --listen 3000 --for 1ms
    wait_until has_ended "$client"
    wait_until has_event type=grant action=expire port=3000
    is_closed localhost:3000
    is_closed "$(ss -Htln 'sport = 3000' | grep -oP '127[0-9.]+:3000')"
    cordon exec "$ID" -- sh -c 'kill -0 "$(cat /tmp/pid)"'
}

@test "listen: a server that chose no port, or runs in audit mode, is opened where it is" {
    begin
    run -0 serve TCP4-LISTEN:0,bind=127.0.0.1 'EXEC:echo picked'
    assert_equal "$output" ''
    local port
    port=$(cordon exec "$ID" -- grep -oP 'listening on.*:\K[0-9]+' /tmp/log)
    is_closed "127.0.0.1:$port"
    assert_equal "$(ask "$(cordon allow "$ID" --listen "$port")")" picked

    begin --audit --listen 3000 --listen 8000:3000
    serve TCP4-LISTEN:3000 'EXEC:echo audited'
    assert_equal "$(ask 127.0.0.1:3000) $(ask 127.0.0.1:8000)" 'audited audited'
}

@test "listen: what is no port is refused" {
    local text
    begin
    for text in 0 3000:0 :3000 3000: 65536 a:1 1:2:3 127.0.0.1:80 3000/udp ''; do
        run -125 session --listen "$text" -- true
        assert_contains "$output" '--listen takes [HOST_PORT:]PORT'
        run -2 cordon allow "$ID" --listen "$text"
    done
    run -2 cordon deny "$ID" --listen 3000
}

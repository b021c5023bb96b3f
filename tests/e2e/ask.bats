#!/usr/bin/env bats
# --ask holds a lookup or a connection until it is answered.
# shellcheck disable=SC2154
# bats file_tags=member

load helpers
load probe
load proxy

teardown() {
    [[ ! ${ID-} ]] || cordon stop "$ID"
    open_routes
    common_teardown
}

# start_asking [OPTION...]
start_asking() {
    ID=$(cordon start --engine "$ENGINE" --allow-exec probe --env PROBE_SECONDS=100 \
        --allow-net api.lab.test:7001 "${@:---ask}" 3>&- 2>/dev/null)
}

# attempt NAME ACT...: in the background, with its words in the file NAME.
attempt() {
    background "$CORDON" exec "$ID" -- probe "${@:2}" >"$TEST_DIR/$1" 2>/dev/null
}

# ends NAME WORDS
ends() {
    wait_until file_has "$TEST_DIR/$1" "$2" || fail "it said: $(<"$TEST_DIR/$1")"
}

# approve RULE=ANSWER...
approve() {
    python3 "$BATS_TEST_DIRNAME/approver.py" "$CORDON" "$@"
}

# bats test_tags=kernel,sanitized
@test "ask: a connection waits without a packet leaving, while the session goes on, until it is allowed" {
    start_asking
    attempt held tcp "$PRIVATE" 7001
    attempt decoy tcp "$DECOY" 7001
    wait_until has_event type=connect verdict=deny held=true address="$PRIVATE" program="$PROGRAMS/probe"
    wait_until has_event held=true address="$DECOY"
    cordon exec "$ID" -- probe tcp api.lab.test 7001
    [[ ! -s $TEST_DIR/held ]]
    refute_contains "$(<"$LAB/log/echo")" "$PRIVATE"

    cordon allow "$ID" --net "$PRIVATE:7001"
    ends held ok
    wait_until has_event type=connect verdict=allow address="$PRIVATE" rule="$PRIVATE:7001"
    [[ ! -s $TEST_DIR/decoy ]]
    cordon deny "$ID" --net "$DECOY"
    ends decoy ECONNABORTED
    assert_decoy_saw_nothing
}

@test "ask: a lookup and then its port go on when approved, and a refusal ends the wait" {
    start_asking
    attempt wanted tcp echo.lab.test 7001
    wait_until has_event type=dns verdict=deny held=true host=echo.lab.test
    attempt name tcp decoy.test 7001
    wait_until has_event type=dns held=true host=decoy.test
    attempt address tcp "$DECOY" 7001
    wait_until has_event type=connect held=true address="$DECOY"
    approve echo.lab.test:443=s decoy.test:443=n "$DECOY:7001=n" echo.lab.test:7001=o
    ends wanted ok
    ends name ENOENT
    ends address ECONNABORTED

    # Each is asked once, and recorded once.
    run -1 timeout 20 "$CORDON" exec "$ID" -- probe tcp decoy.test 7001 tcp "$DECOY" 7001
    assert_contains "$output" 'ENOENT ECONNABORTED'
    assert_equal "$(record 'select(.held and .query == "A") | .host')" $'echo.lab.test\ndecoy.test'
    assert_decoy_saw_nothing
}

@test "ask: without an answer the wait ends, once for all search domains; a deny rule never waits" {
    echo 'search a.test b.test' >>/etc/resolv.conf
    policy <<<"network: {deny: [closed.test, $DECOY_PRIVATE]}"
    inside 'ENOENT ECONNABORTED ENOENT EPERM EPERM' --ask=1s --env PROBE_SECONDS=30 -- \
        tcp decoy 7001 tcp "$DECOY" 7001 tcp closed.test 7001 tcp "$DECOY_PRIVATE" 7001 udp "$DECOY" 7001
    assert_contains "$ERRORS" "holding tcp $DECOY:7001"
    assert_equal "$(record 'select(.held) | .host // .address' | uniq)" "decoy.a.test"$'\n'"$DECOY"
    assert_decoy_saw_nothing
    run -125 session --ask=2m -- true
    assert_contains "$output" 'clients do not wait longer than 60s'
}

# bats test_tags=slow,kernel,once
@test "ask: the wait outlasts a stub's and TCP's usual patience, also behind a proxy" {
    start_proxy
    use_proxy
    close_routes
    start_asking --ask=60s
    attempt name tcp echo.lab.test 7001
    attempt port tcp api.lab.test 7002
    wait_until has_event held=true host=echo.lab.test
    wait_until has_event held=true port=7002
    # Time must pass: a stub gives up after 10 s, and TCP after 6 SYNs that were dropped here.
    sleep 11
    cordon allow "$ID" --net echo.lab.test:7001 --net api.lab.test:7002
    ends name ok
    ends port ok
    proxy_was_asked api.lab.test:7002
}

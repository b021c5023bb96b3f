#!/usr/bin/env bats
# Commands and tool calls on the record, and the decisions that they cause.
# shellcheck disable=SC2154,SC2016
# bats file_tags=member

load helpers

setup() {
    common_setup
    IDS=()
    CONFIG=$CORDON_ROOT/etc/cordon/config.yaml
    mkdir -p "${CONFIG%/*}"
    policy <<<$'include: [shell]\nlimits: {memory: 64M}'
}

teardown() {
    local id
    for id in "${IDS[@]}"; do cordon stop "$id" 2>/dev/null || true; done
    if [[ -e $CONFIG ]]; then
        rm "$CONFIG"
        wait_until forwarder_has_ended
    fi
    common_teardown
}

forwarder_has_ended() {
    [[ $("$REAL_CORDON" forward --status) == *'forwarder: not running'* ]]
}

begin() {
    ID=$(cordon start -q -p "$POLICY" --engine "$ENGINE" "$@")
    IDS+=("$ID")
    find_session
}

# block ID COMMAND
block() {
    printf '{"type": "tool_use", "id": "%s", "name": "bash", "input": {"command": "%s"}}' "$@"
}

# ends FIELD...: those fields of each call's end.
ends() {
    record --args 'select(.type == "call" and .action == "end") | [.[$ARGS.positional[]] | . // "-" | tostring] | join(" ")' "$@"
}

# bats test_tags=sanitized
@test "calls: exec and cp are recorded with their outcome, masked and bounded" {
    begin --allow-exec probe
    echo data >file
    cordon exec "$ID" true --password hunter2
    run -3 cordon exec "$ID" sh -c 'exit 3'
    run -124 cordon exec "$ID" --timeout 50ms sleep 60
    run -137 cordon exec "$ID" probe memory 200
    cordon cp file "$ID:/tmp/"
    cordon exec "$ID" true "$(printf '%04080d' 0) ghp_$(printf 'A%.0s' {1..9000})" more
    background "$CORDON" exec "$ID" sleep 61
    wait_until has_event type=call call=cordon-7
    cordon stop "$ID"
    assert_equal "$(ends call tool outcome status path)" 'cordon-1 exec ok 0 -
cordon-2 exec error 3 -
cordon-3 exec timeout 124 -
cordon-4 exec memory-limit 137 -
cordon-5 cp ok 0 /tmp/
cordon-6 exec ok 0 -
cordon-7 exec cancelled - -'
    (($(ends duration_ms | sed -n 3p) >= 50))
    run -1 grep -q 'hunter2\|ghp_A' "$RECORD"
    (($(ends argv | sed -n 6p | wc -c) < 4200))
    "$CORDON" verify "$ID"
}

@test "calls: a tool's and an MCP client's calls keep their ids" {
    begin
    block one 'false' | cordon tool "$ID"
    block two 'sleep 60' | cordon tool "$ID" --timeout 100ms
    block three 'exit 4' | cordon tool "$ID"
    cordon tool "$ID" <<<'{"type": "tool_use", "id": "four", "name": "str_replace_based_edit_tool",
        "input": {"command": "create", "path": "/tmp/new", "file_text": "private"}}'
    background "$CORDON" tool "$ID" < <(block five 'sleep 61')
    wait_until has_event type=exec call=five
    kill -KILL $!
    wait_until has_event call=five action=end
    assert_equal "$(ends call tool outcome command path)" 'one bash error false -
two bash timeout sleep 60 -
three bash error exit 4 -
four str_replace_based_edit_tool ok create /tmp/new
five bash cancelled sleep 61 -'
    assert_equal "$(ends status | sed -n '1p;3p' | xargs)" '1 4'
    run -1 grep -q private "$RECORD"
    cordon stop "$ID"

    {
        echo '{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}'
        echo '{"jsonrpc": "2.0", "id": 42, "method": "tools/call", "params": {"name": "bash", "arguments": {"command": "true"}}}'
        wait_until has_event call=42 action=end >&2
    } | cordon mcp --engine "$ENGINE"
    assert_event call=42 outcome=ok status=0
}

# bats test_tags=kernel,once
@test "calls: a decision names its own call while another runs, and after its call has ended" {
    begin
    cordon exec "$ID" -- bash -c '(until [ -e /tmp/go ]; do sleep 0.1; done; : >"/dev/tcp/$0/81") >/dev/null 2>&1 &' "$DECOY"
    run -1 cordon exec "$ID" -- bash -c ': >"/dev/tcp/$0/82"' "$DECOY"
    cordon exec "$ID" touch /tmp/go
    wait_until has_event verdict=deny port=81
    assert_event verdict=deny port=81 call=cordon-1
    assert_event verdict=deny port=82 call=cordon-2
    background "$CORDON" exec "$ID" sleep 61
    wait_until has_event type=exec call=cordon-4
    run -126 cordon exec "$ID" sh -c /usr/bin/curl
    assert_event verdict=deny path=/usr/bin/curl call=cordon-5
}

@test "calls: a snapshot's record has its call" {
    begin -w .
    run -0 cordon snapshot "$ID"
    assert_contains "$(cordon events "$output" --type call --format json)" '"tool":"snapshot","outcome":"ok"'
}

# bats test_tags=slow
@test "calls: a sink's file alone says what one of 20 tenants ran, what was denied, and in which call" {
    local sink=$TEST_DIR/sink.jsonl i
    printf 'version: 1\nsinks: [{type: file, path: %s}]\n' "$sink" >"$CONFIG"
    for i in {1..20}; do
        begin --label "tenant=t$i"
        block "first-$i" "echo hello $i" | cordon tool "$ID" >/dev/null
        block "second-$i" ": >/dev/tcp/$DECOY/$((8000 + i))" | cordon tool "$ID" >/dev/null
    done
    has_all() { (($(grep -c '"action":"end"' "$sink") == 40)); }
    wait_until has_all
    run -0 jq -r 'select(.metadata.tags | any(.name == "tenant" and .value == "t7")) |
        .unmapped | select(.outcome or .verdict == "deny") |
        "\(.call) \(.outcome // .verdict) \(.command // .port)"' "$sink"
    assert_equal "$output" "first-7 ok echo hello 7
second-7 deny 8007
second-7 error : >/dev/tcp/$DECOY/8007"
}

#!/usr/bin/env bats
# A model's tool calls: `cordon tool` and `cordon mcp`.
# shellcheck disable=SC2016
# bats file_tags=member

load helpers

CLIENTS=$BATS_TEST_DIRNAME/clients
export NODE_PATH=/var/cache/cordon/npm/node_modules

setup() {
    common_setup
    ID=
    policy <<END
include: [shell]
exec: {allow: [curl]}
END
}

teardown() {
    [[ ! $ID ]] || cordon stop "$ID" || true
    common_teardown
}

begin() {
    ID=$(cordon start --engine "$ENGINE" -p "$POLICY" "$@")
}

# tool [OPTION...] <BLOCK: sets $TEXT and $IS_ERROR.
tool() {
    RESULT=$(cordon tool "$ID" "$@")
    TEXT=$(jq -r '"\(.is_error) \(.content)"' <<<"$RESULT")
    IS_ERROR=${TEXT%% *}
    TEXT=${TEXT#* }
}

block() {
    printf '{"type": "tool_use", "id": "toolu_1", "name": "bash", "input": %s}' "$1"
}

# shell COMMAND [OPTION...]
shell() {
    local text=${1//\\/\\\\}
    text=${text//\"/\\\"}
    tool "${@:2}" < <(block "{\"command\": \"${text//$'\n'/\\n}\"}")
}

# bats test_tags=systemd,sanitized
@test "one shell lasts from call to call, until a restart" {
    begin
    shell 'cd /tmp; kept="it'\''s"; greet() { echo "$kept $PWD"; echo two >/dev/stderr; }'
    assert_equal "$RESULT" '{"type":"tool_result","tool_use_id":"toolu_1","content":"","is_error":false}'
    shell greet
    assert_equal "$TEXT" $'it\'s /tmp\ntwo'
    tool < <(block '{"restart": true}')
    assert_equal "$IS_ERROR" false
    shell greet
    assert_equal "$IS_ERROR" true
    assert_contains "$TEXT" 'exit status 127'
}

@test "the shell survives broken syntax, readers of stdin and background jobs" {
    begin
    shell kept=yes
    local command
    for command in 'if then' 'echo "open' "echo 'open" 'echo $(' 'echo $((1/0))'; do
        shell "$command" --timeout 10s
        assert_contains "$TEXT" 'exit status'
    done
    for command in $'cat <<END\nopen' cat 'exec </dev/null; break' 'sleep 100 &'; do
        shell "$command" --timeout 10s
        assert_equal "$IS_ERROR" false
    done
    shell 'echo $kept $(jobs -r | wc -l)'
    assert_equal "$TEXT" 'yes 1'
    shell 'echo bye; exit 3'
    assert_contains "$TEXT" $'bye\n[cordon: the shell exited with status 3.'
    shell 'echo "[$kept]"'
    assert_equal "$TEXT" '[]'
}

@test "binary output is escaped, and huge output keeps its ends" {
    begin
    shell 'printf "a\0\377é"'
    assert_equal "$TEXT" 'a\x00\xffé'
    shell 'seq 1000000'
    [[ $TEXT == $'1\n2\n'*'output truncated: 6856128 of 6888896 bytes'*$'\n999999\n1000000' ]]
    ((${#TEXT} < 33000))
}

@test "a time-out kills the command, says what was lost, and leaves the session" {
    begin
    shell 'sleep 100 & echo $! >/tmp/pid'
    shell 'echo begun; sleep 100' --timeout 300ms
    assert_equal "$IS_ERROR" true
    [[ $TEXT == begun*'timed out after 300ms'*variables* ]]
    shell 'while kill -0 $(cat /tmp/pid) 2>&-; do sleep .01; done; cat /tmp/pid' --timeout 10s
    [[ $TEXT =~ ^[0-9]+$ ]]
}

@test "calls that arrive at once take turns in one shell" {
    begin
    local i callers=()
    for i in 1 2 3 4 5; do
        block '{"command": "sleep .02; printf %s $((++n))"}' | cordon tool "$ID" >"$TEST_DIR/out.$i" &
        callers+=($!)
    done
    wait "${callers[@]}"
    assert_equal "$(jq -r .content "$TEST_DIR"/out.* | sort | xargs)" '1 2 3 4 5'
}

@test "a denial comes back in words, each time" {
    run -0 control curl -sS "http://$DECOY/"
    begin
    for _ in 1 2; do
        shell "curl -sS http://$DECOY/"
        assert_equal "$IS_ERROR" true
        assert_contains "$TEXT" "--allow-net $DECOY:80"
        assert_contains "$TEXT" 'tell the user'
    done
    shell 'echo fine'
    assert_equal "$TEXT" fine
    assert_decoy_saw_nothing
    assert_event type=connect verdict=deny address="$DECOY" port=80
}

@test "malformed input is an error result, and a dead session is 125" {
    begin
    local input
    for input in '' '{"type":' '[]' "$(block 7)" "$(block '{"command": 7}')" \
        "$(block '{"command": "a\u0000"}')" "$(block '{"command": "true", "command": "true"}')" \
        '{"type": "tool_use", "id": "1", "name": "other", "input": {}}'; do
        tool <<<"$input"
        assert_equal "$IS_ERROR" true
    done
    tool < <(head -c 20000000 /dev/zero)
    assert_contains "$TEXT" 'longer than 16777216 bytes'
    shell 'echo alive'
    assert_equal "$TEXT" alive
    cordon stop "$ID"
    run -125 cordon tool "$ID" < <(block '{"command": "true"}')
    assert_contains "$output" 'has ended'
}

@test "a policy without bash is named as the cause" {
    policy <<<'exec: {allow: [cat]}'
    begin
    shell 'echo hello'
    assert_equal "$IS_ERROR" true
    assert_contains "$TEXT" 'this tool needs bash'
}

@test "the example application edits, runs and hears a denial through Anthropic's SDK" {
    [[ -d $NODE_PATH/@anthropic-ai/sdk ]] || skip "the SDK is missing; run tools/setup check"
    begin -w .
    PATH=${CORDON%/*}:$PATH run -0 node "$CLIENTS/scripted_api.cjs" \
        node "$REPO/tools/examples/agent.cjs" "$ID" 'Add two numbers.'
    [[ $output == 'toolu_0 false'*$'toolu_1 false 5\n'*'toolu_2 true'*'--allow-exec /usr/bin/perl'* ]]
    cordon stop "$ID"
    assert_contains "$(cordon diff "$ID")" '+echo $((2 + 3))'
}

@test "the official MCP client lists, calls and cancels" {
    [[ -d $NODE_PATH/@modelcontextprotocol/sdk ]] || skip "the client is missing; run tools/setup check"
    use_test_user
    run -0 node "$CLIENTS/mcp.cjs" "$CORDON" mcp --engine "$ENGINE" -p "$POLICY" -w . \
        --workspace-mode direct
    assert_contains "$output" 'all answered'
    assert_event type=session.end
}

# bats test_tags=sanitized
@test "mcp negotiates a version, and answers bad messages with JSON-RPC's errors" {
    cordon mcp --timeout 1m --engine "$ENGINE" -p "$POLICY" >"$TEST_DIR/out" <<'END'
{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2024-11-05"}}
{"jsonrpc": "2.0", "id": 2, "method": "initialize", "params": {"protocolVersion": "1999"}}
{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 9}}

{"jsonrpc":
[]
{"id": 3, "method": "ping"}
{"jsonrpc": "2.0", "id": "four", "method": "other"}
{"jsonrpc": "2.0", "id": 5, "method": "tools/list", "params": {"_meta": {"io.modelcontextprotocol/protocolVersion": "1999"}}}
END
    assert_equal "$(jq -r '"\(.id // "none")=\(.error.code // .result.protocolVersion)"' "$TEST_DIR/out" | xargs)" \
        '1=2024-11-05 2=2025-11-25 none=-32700 none=-32600 3=-32600 four=-32601 5=-32022'
    refute_contains "$(<"$TEST_DIR/out")" '"id":null'
}

@test "the official MCP client calls under revision 2026-07-28" {
    [[ -d $NODE_PATH/@modelcontextprotocol/client ]] || skip "the client is missing; run tools/setup check"
    run -0 --separate-stderr node "$CLIENTS/mcp_stateless.cjs" "$CORDON" mcp --engine "$ENGINE" -p "$POLICY"
    assert_equal "$output" "2026-07-28 cordon bash 42"
}

@test "a call of very many small values is refused before it is parsed" {
    begin
    tool < <(block "[$(yes 0, | head -n 7000000 | tr -d '\n')0]")
    assert_contains "$TEXT" "more than 10000 values"
}

@test "OpenAI's shell calls get each command's output, status, denials and time-out" {
    begin
    run -0 cordon tool "$ID" <<'END'
{"type": "shell_call", "call_id": "call_1", "action": {"timeout_ms": 5000, "max_output_length": 99,
 "commands": ["echo out; echo err >&2; exit 3", "perl -e 1", "sleep 100", 4]}}
END
    assert_equal "$(jq -c '[.type, .call_id, .max_output_length, .output[0], (.output[].outcome | .exit_code // .type)]' <<<"$output")" \
        '["shell_call_output","call_1",99,{"stdout":"out\n","stderr":"err\n","outcome":{"type":"exit","exit_code":3}},3,126,"timeout",2]'
    assert_contains "$(jq -r '.output[1].stderr' <<<"$output")" '--allow-exec'
    assert_event type=exec verdict=deny call=call_1
}

@test "OpenAI's patch calls create, update and delete a file, and a failure changes nothing" {
    begin
    patch() {
        jq -n '{type: "apply_patch_call", call_id: "c", operation: $ARGS.named}' --arg type "$1" --arg path "$2" --arg diff "${3-}" |
            cordon tool "$ID" | jq -r '"\(.status): \(.output)"'
    }
    assert_equal "$(patch create_file /tmp/d/f $'+one\n+two\n')" "completed: done"
    assert_equal "$(patch update_file /tmp/d/f $'@@\n one\n-two\n+2')" "completed: done"
    assert_contains "$(patch update_file /tmp/d/f $'-one\n@@\n-absent')" "failed: the file does not have"
    assert_contains "$(patch delete_file /tmp/d)" "failed: "
    assert_contains "$(patch create_file /usr/bin/x +x)" "failed: "
    assert_equal "$(cordon exec "$ID" -- cat /tmp/d/f)" $'one\n2'
    assert_equal "$(patch delete_file /tmp/d/f)" "completed: done"
    assert_equal "$(cordon exec "$ID" -- ls /tmp/d)" ""
    assert_event type=call tool=apply_patch command=delete_file path=/tmp/d outcome=error
}

# bats test_tags=systemd
@test "the session ends when mcp is killed in the middle of a call" {
    local line
    use_test_user
    mkfifo "$TEST_DIR/in"
    exec {line}<>"$TEST_DIR/in"
    background "$CORDON" mcp --engine "$ENGINE" -p "$POLICY" -w . --workspace-mode direct <&"$line"
    local server=$!
    echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params":' \
        '{"name": "bash", "arguments": {"command": "touch began; sleep 100"}}}' >&"$line"
    wait_until test -e began
    kill -KILL "$server"
    wait_until has_event type=session.end
    wait_until assert_nothing_left
}

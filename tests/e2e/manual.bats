#!/usr/bin/env bats
# The manual's examples, taken from its pages by manual.py. A member of the group types them, with
# the real sudo where a page has it. Each test makes only what its page takes the reader to have.
# shellcheck disable=SC2016

load helpers

setup() {
    common_setup
    start_service
    mkdir -p "$CORDON_ROOT/etc/cordon" "$USER_HOME/.local/bin"
    mkdir -p /etc/cordon && mount --bind "$CORDON_ROOT/etc/cordon" /etc/cordon
    PATH+=:$USER_HOME/.local/bin
    cp -r "$POLICIES" .
    echo 'A project' >README.md
}

teardown() {
    member cordon stop work &>/dev/null || true
    umount /etc/cordon && rmdir --ignore-fail-on-non-empty /etc/cordon
    common_teardown
}

manual() {
    chown -R "$TEST_UID:$TEST_UID" "$USER_HOME" "$WORK"
    "${AROUND[@]}" python3 -B "$BATS_TEST_DIRNAME/manual.py" "$@"
}

member() {
    as_member "$TEST_UID" "$@"
}

# stand_in NAME SCRIPT: for a program that needs an account somewhere.
stand_in() {
    printf '#!/bin/sh\n%s\n' "$2" >"$USER_HOME/.local/bin/$1"
    chmod 755 "$USER_HOME/.local/bin/$1"
}

agent_policy() {
    printf '%s\n' 'version: 1' "$@" >agent.yaml
}

@test "every block is run or listed, and links, paths, verbs and flags exist" {
    manual coverage
    manual links
    manual flags
}

@test "every YAML block is a policy or a config.yaml" {
    manual yaml
}

@test "README.md" {
    lab_dns "$WEB example.com"
    stand_in claude 'cat /run/credentials/*; env'
    ANTHROPIC_API_KEY=sk-lab run -0 manual follow README.md
    assert_contains "$output" 'hello from example.com'
    assert_contains "$output" cordon-stand-in
    refute_contains "$output" sk-lab
}

@test "agents.md" {
    lab_start git
    manual follow docs/agents.md
    assert_contains "$(<task.yaml)" github.com
    refute_event verdict=deny
}

@test "development.md" {
    lab_start pypi
    run -0 manual follow docs/development.md
    assert_contains "$output" 'Successfully installed hello-lab'
}

@test "tools.md" {
    export NODE_PATH=/var/cache/cordon/npm/node_modules
    [[ -d $NODE_PATH/@anthropic-ai/sdk ]] || skip "the SDK is missing; run tools/setup check"
    install -D -t tools/examples "$REPO/tools/examples/agent.cjs"
    AROUND=(node "$BATS_TEST_DIRNAME/clients/scripted_api.cjs")
    run -0 manual follow docs/tools.md
    assert_contains "$output" '+echo $((2 + 3))'
    "$REAL_CORDON" events --format json --name work | jq -es 'any(.verdict == "deny" and .path == "/usr/bin/perl")'

    local server
    mapfile -t server < <(manual show docs/tools.md mcpServers |
        jq -r '.mcpServers[] | .command, .args[] | sub("/home/me/project"; env.PWD)')
    run -0 member "${server[@]}" <<<'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'
    assert_contains "$output" str_replace_based_edit_tool
}

@test "broker.md" {
    stand_in gh 'echo lab-git-key'
    ANTHROPIC_API_KEY=sk-lab manual follow docs/broker.md
    assert_event type=http verdict=deny method=DELETE
}

@test "containers.md" {
    run -0 manual follow docs/containers.md
    assert_contains "$output" runtimes
}

@test "credentials.md" {
    manual follow docs/credentials.md
    [[ -s site/.well-known/openid-configuration ]]

    rm /etc/cordon/config.yaml
    {
        echo 'import json, jwt; token = input()'
        manual show docs/credentials.md jwt.decode | sed "s/1000/$TEST_UID/"
    } >verifier.py
    member cordon run -p agent.yaml --allow-exec cat -- cat /run/credentials/warehouse | python3 verifier.py
    cordon run -p agent.yaml --allow-exec cat -- cat /run/credentials/warehouse >roots
    run -1 python3 verifier.py <roots
    assert_contains "$output" PermissionError
}

@test "monitoring.md" {
    member cordon start --name work -p shell --allow-exec curl
    run -7 member cordon exec work -- curl -s "https://$DECOY/"
    manual follow docs/monitoring.md
}

@test "policy.md" {
    agent_policy 'network: {allow: ["db.internal:5432"]}' 'limits: {time: 2h}'
    git init -qb main && git add agent.yaml && git -c user.name=a -c user.email=a@lab.test commit -qm a
    agent_policy 'network: {allow: ["db.internal:5432-5440"]}' 'limits: {time: 1h}'
    run -0 manual follow docs/policy.md
    assert_contains "$output" "$(cordon policy check agent.yaml | grep -oE '[0-9a-f]{64}')  -"
}

@test "record.md" {
    manual follow docs/record.md
}

@test "review.md" {
    agent_policy 'exec: {allow: [python3]}'
    manual follow docs/review.md
}

@test "service.md" {
    manual follow docs/service.md
}

@test "sessions.md" {
    printf '%s\n' b a >data.csv
    manual follow docs/sessions.md
    assert_equal "$(<sorted.csv)" $'a\nb'
    assert_event type=grant action=deny
}

@test "signing.md" {
    agent_policy 'network: {allow: ["warehouse.internal:5432"]}'
    mkdir "$USER_HOME/.ssh" && ssh-keygen -qt ed25519 -N '' -f "$USER_HOME/.ssh/id_ed25519"
    run -0 manual follow docs/signing.md
    assert_contains "$(<BOUNDARY.md)" 'adds the warehouse'
}

@test "testing.md" {
    manual show docs/testing.md 'load helpers' >example.bats
    ln -s "$BATS_TEST_DIRNAME/helpers.bash" .
    run -0 "$REPO/tools/lab/run" ENGINE="$ENGINE" bats --tap "$WORK/example.bats"
    assert_contains "$output" $'\nok 1 '
}

@test "workspace.md" {
    manual follow docs/workspace.md
    [[ ! -e src && $(<README.md) == 'A project' ]]
}

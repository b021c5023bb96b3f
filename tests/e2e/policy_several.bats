#!/usr/bin/env bats
# Several values of -p add up, as includes do.
# bats file_tags=member
# shellcheck disable=SC2016

load helpers

# write FILE TEXT
write() {
    mkdir -p "$(dirname "$1")"
    printf 'version: 1\n%s\n' "$2" >"$1"
}

start_field() {
    record "select(.type == \"session.start\") | .$1"
}

@test "several policies: they give the policy of a file that includes them, and it is stored" {
    write team/tools.yaml 'exec: {allow: [./tool], deny: [cat]}'
    cp /usr/bin/echo team/tool
    write both.yaml 'include: [shell, team/tools.yaml, pypi]'
    run -126 cordon run -q -p shell -p team/tools.yaml -p pypi -- \
        sh -c "$WORK/team/tool ran; cat /dev/null"
    assert_equal "${lines[0]}" ran
    assert_event type=exec verdict=deny rule=cat
    assert_equal "$(start_field policy)" shell+tools+pypi
    assert_contains "$(cordon policy check both.yaml)" "$(start_field policy_sha256)"
    run -0 cordon policy diff both.yaml "session:$(last_session)"
    refute_contains "$output" narrower
}

@test "several policies: the later value wins, and one may be a pipe" {
    write a.yaml 'env: {set: {WHO: a, ONLY: a}}'
    run -0 cordon run -q -p a.yaml -p shell -p /dev/stdin -- sh -c 'echo $WHO $ONLY' \
        <<<'{version: 1, env: {set: {WHO: b}}}'
    assert_equal "$output" 'b a'
}

@test "several policies: one in audit mode does not lift the rules of the others" {
    write loose.yaml 'mode: audit'
    run -125 cordon run -p shell -p loose.yaml -- true
    assert_contains "$output" 'loose.yaml has "mode: audit"'
    run -125 cordon run -p shell -p nonesuch -- true
    assert_contains "$output" 'no policy or preset is named "nonesuch"'
}

@test "several policies: one more does not lose the kept home" {
    write agent.yaml $'include: [shell]\nfiles: {home: [~/notes/]}'
    run -0 cordon run -p agent.yaml -- sh -c 'echo kept >~/notes/a'
    run -0 cordon run -q -p pypi -p agent.yaml -p npm -- sh -c 'cat ~/notes/a'
    assert_equal "$output" kept
}

@test "several policies: start and learn take them" {
    local id
    id=$(cordon start -p python -p shell)
    run -0 cordon exec "$id" -- sh -c 'python3 -c "print(6 * 7)" | cat'
    assert_equal "$output" 42
    cordon stop "$id"
    run -0 cordon learn -o learned.yaml -p shell -p pypi -- sh -c 'curl --version'
    assert_contains "$(<learned.yaml)" $'include:\n  - "shell"\n  - "pypi"\n'
    run -0 cordon run -p learned.yaml -- sh -c 'curl --version | cat'
    refute_event verdict=deny
}

@test "several policies: the ceiling judges their sum" {
    caller_is_member || skip 'the ceiling binds members'
    write "$CORDON_ROOT/etc/cordon/ceiling.yaml" 'include: [dev, pypi]'
    write "$CORDON_ROOT/etc/cordon/config.yaml" "users: {ceiling: $CORDON_ROOT/etc/cordon/ceiling.yaml}"
    use_test_user
    chown -R root: "$CORDON_ROOT/etc" && chown root: "$TEST_DIR"
    run -0 cordon run -p dev -p pypi -w . -- true
    run -125 cordon run -p dev -p npm -w . -- true
    assert_contains "$output" "exceeds this host's ceiling: network: reaches registry.npmjs.org"
}

@test "several policies: nobody has signed the sum of two signed ones" {
    only_as_root 'root signs and enters them'
    write a.yaml 'include: [shell]'
    write b.yaml 'include: [shell, pypi]'
    write "$CORDON_ROOT/etc/cordon/config.yaml" 'require_signed: true'
    ssh-keygen -qt ed25519 -N '' -f key
    echo "ada@lab.test $(<key.pub)" >"$CORDON_ROOT/etc/cordon/allowed_signers"
    cordon policy sign --key key a.yaml && cordon policy sign --key key b.yaml
    run -0 cordon run -p a.yaml -- true
    run -0 cordon run -p b.yaml -- true
    run -125 cordon run -p a.yaml -p b.yaml -- true
    assert_contains "$output" 'include these policies in one file, and sign that'
}

#!/usr/bin/env bats
# files.home: keep
# shellcheck disable=SC2016 # the session's shell expands these

load helpers

# keeper [MORE OF files]
keeper() {
    policy <<END
name: keeper
exec: {allow: [sh, cat, cp, ln, mv, chmod, sleep]}
files: {home: keep, ${1:-}}
END
}

kept() {
    cordon home list --json | jq -r ".$1"
}

@test "a home is kept for one user, policy name and workspace, and is not the caller's" {
    keeper
    echo secret >"$HOME/secret"
    session -w . -- sh -c 'echo yesterday >~/talk'
    run -0 session -w . -- sh -c 'cat ~/talk; ! cat ~/secret 2>/dev/null'
    assert_equal "$output" yesterday
    [[ ! -e $HOME/talk ]]
    assert_equal "$(kept workspace) $(kept policy)" "$WORK keeper"

    session -- sh -c '! test -e ~/talk'
    (use_test_user && session -w . -- sh -c '! test -e ~/talk && echo >~/mine')
    sed -i s/keeper/other/ "$POLICY"
    session -w . -- sh -c '! test -e ~/talk'
    assert_equal "$(kept id | wc -l)" 4
}

@test "nothing in it starts or is setuid, and its owner cannot reach it from the host" {
    use_test_user
    keeper
    session -- sh -c 'cp /bin/true ~/tool && chmod 777 ~ && ! chmod u+s ~/tool'
    control "$(kept path)/tool"
    run -126 session -- sh -c '$HOME/tool'
    assert_event type=exec verdict=deny
    run -1 as_user cat "$(kept path)/tool"
    assert_contains "$output" "Permission denied"
}

@test "what lies under the home's path is mounted, whatever an earlier session left there" {
    mkdir -p "$HOME/src/app" "$HOME/data/set" "$TEST_DIR/elsewhere"
    echo code >"$HOME/src/app/main"
    echo rows >"$HOME/data/set/file"
    echo mine >"$HOME/data/settings"
    ln -s data/settings "$HOME/.settings"
    keeper
    session -w "$HOME/src/app" -- sh -c \
        "ln -s $TEST_DIR/elsewhere ~/data && echo work >~/.settings && ! mv ~/src ~/moved"
    keeper 'read: [~/data/set, ~/.settings]'
    for _ in first again; do
        run -0 session -w "$HOME/src/app" -- sh -c \
            'cat main ~/data/set/file ~/.settings ~/.settings.displaced-*'
        assert_equal "${lines[*]}" "code rows mine work"
    done
    assert_equal "$(ls -A "$TEST_DIR/elsewhere")" ""
}

@test "two sessions share it, a killed supervisor loses nothing, and rm waits for them" {
    mkdir "$HOME/data"
    keeper
    start_session -- sh -c 'echo one >~/first; echo ready; sleep 60' >"$TEST_DIR/said"
    local supervisor=$!
    wait_until grep -q ready "$TEST_DIR/said"
    session -- sh -c 'cat ~/first >~/second'
    run -2 cordon home rm "$(kept id)"
    assert_contains "$output" "a running session"
    keeper 'read: [~/data]'
    run -125 session -- sh -c :
    assert_contains "$output" "other paths mounted"

    kill -KILL "$supervisor"
    wait "$supervisor" || true
    assert_equal "$(session -- sh -c 'cat ~/first ~/second' | xargs)" "one one"
}

@test "a stored home opens, a later version is refused, and rm follows no link" {
    keeper
    mkdir -p "$CORDON_ROOT/var/lib/cordon"
    cp -r "$REPO/tests/fixtures/home-v1" "$CORDON_ROOT/var/lib/cordon/homes"
    echo precious >"$WORK/file"
    run -0 session -- sh -c "cat ~/conversation; ln -s $WORK ~/link"
    assert_equal "$output" yesterday
    assert_contains "$(cordon home list)" keeper

    local id
    id=$(kept id)
    echo '{"version": 2}' >"$(kept path)/../home.json"
    run -125 session -- sh -c :
    assert_contains "$output" "later version"
    run -2 cordon home rm ../homes
    assert_equal "$(cordon home rm "$id")" "$id"
    assert_equal "$(kept id) $(cat "$WORK/file")" " precious"
}

@test "policy diff and show know the key" {
    echo 'version: 1' >"$TEST_DIR/before.yaml"
    policy <<<'files: {home: keep}'
    run -1 cordon policy diff "$TEST_DIR/before.yaml" "$POLICY"
    assert_contains "$output" "keeps its home"
    assert_contains "$(cordon policy show "$POLICY")" "home: keep"
}

#!/usr/bin/env bats
# No denial is silent, and the remedy at the end of each line works when it is pasted.
# bats file_tags=member
# shellcheck disable=SC2154,SC2016

load helpers
load probe

TRUE=/usr/bin/true

# pasted REMEDY [OPTION...] -- COMMAND...: the command fails with a line that ends in REMEDY, and
# works once a shell has read the end of that line as further options. Sets DENIED to the line.
pasted() {
    local options=() remedy=$1 added
    shift
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    run ! --separate-stderr session "${options[@]}" "$@"
    DENIED=$(grep -m1 '^cordon: denied .*; allow it with ' <<<"$stderr") || fail "$stderr"
    assert_equal "${DENIED##*; allow it with }" "$remedy"
    assert_event verdict=deny
    eval "added=(${DENIED##*; allow it with })"
    run -0 --separate-stderr session "${options[@]}" "${added[@]}" "$@"
    refute_contains "$stderr" "cordon: denied"
}

@test "a hook that git tests first is refused on the record, and stops the commit" {
    git init -q .
    printf '#!/bin/sh\necho checked\n' >.git/hooks/pre-commit
    chmod +x .git/hooks/pre-commit
    pasted "--allow-exec $WORK/.git/hooks/pre-commit" -w . --allow-exec git -- \
        git -c user.name=a -c user.email=a@lab.test -c maintenance.auto=false commit --allow-empty -m one
    assert_contains "$stderr" checked
}

@test "a virtual environment's pip is not passed over for the system's" {
    mkdir -p .venv/bin
    printf '#!/bin/sh\necho own\n' >.venv/bin/pip
    chmod +x .venv/bin/pip
    pasted "--allow-exec $WORK/.venv/bin/pip" -w . --allow-exec bash --allow-exec pip -- \
        bash -c 'PATH=$PWD/.venv/bin:$PATH; pip --version'
    assert_equal "$output" own
}

# bats test_tags=engines,once
@test "a library that may not be mapped gets a line and a record" {
    install -D -m 644 "$TRUE" node_modules/addon.node
    install -D -m 644 "$TRUE" "$TEST_DIR/lib/libx.so"
    run ! session -w . -- probe map-code node_modules/addon.node
    assert_event type=exec verdict=deny reason=library path="$WORK/node_modules/addon.node" \
        program="$PROGRAMS/probe"
    pasted "--allow-exec '\$SESSION/'" -w . -- probe map-code node_modules/addon.node
    run -0 session --audit -w . -- probe map-code node_modules/addon.node
    assert_event type=exec verdict=deny reason=library enforced=false
    # The other engine maps whatever is read-only.
    [[ $ENGINE == landlock ]] || return 0
    policy <<<"files: {read: [$TEST_DIR/lib]}"
    pasted "--allow-exec $TEST_DIR/lib/" --allow-exec probe -- probe map-code "$TEST_DIR/lib/libx.so"
}

@test "the remedy for a program that the session made, or rebuilt, holds for the next session" {
    local script='made=$(mktemp -d)/test; cp /usr/bin/true "$made"; "$made"'
    cp "$TRUE" stale
    cp "$TRUE" lasting
    cp "$TRUE" linked
    ln linked other
    pasted "--allow-exec '\$SESSION/'" --allow-exec sh --allow-exec cp --allow-exec mktemp -- sh -c "$script"
    pasted "--allow-exec '\$SESSION/'" -w . -- probe copy "$TRUE" stale exec ./stale
    pasted "--allow-exec '\$SESSION/'" -w . -- probe exec ./linked
    pasted "--allow-exec $WORK/lasting" -w . -- probe exec ./lasting
    pasted "--allow-exec $TRUE" -- probe exec "$TRUE"
}

@test "a denied program looks executable, and its start is on the record" {
    policy <<<"exec: {allow: [any], deny: [$TRUE]}"
    run -126 session bash -c "test -x $TRUE && ! test -x /etc/passwd && ! test -w $TRUE && $TRUE"
    assert_event verdict=deny reason=deny-rule path="$TRUE"
}

# bats test_tags=kernel,once
@test "a write to a held file gets a line and a record" {
    mkdir .vscode
    touch .vscode/settings.json .envrc
    policy <<<'exec: {allow: [probe]}'
    inside "ok ok EROFS EBUSY EROFS" -w . --workspace-mode direct -- write plain write other \
        write .vscode/tasks.json rename plain .envrc write .vscode/settings.json
    assert_event type=file verdict=deny reason=held path="$WORK/.vscode/tasks.json" program="$PROGRAMS/probe"
    assert_event type=file verdict=deny reason=held path="$WORK/.envrc"
    assert_equal "$(grep -c '"type":"file"' "$RECORD")" 3
    pasted "--workspace-mode disposable" -w . --workspace-mode direct -- probe write .vscode/settings.json
    assert_contains "$DENIED" "the change of $WORK/.vscode/settings.json"
}

@test "git, which carries on after a refused write, is told on" {
    git init -q .
    mkdir .vscode
    touch .vscode/settings.json
    git add .
    run --separate-stderr session -p git -w . --workspace-mode direct -- git rm -qf .vscode/settings.json
    assert_contains "$stderr" "denied the change of $WORK/.vscode/settings.json to /usr/bin/git"
    run -0 cordon events --type file
    assert_contains "$output" '"reason":"held"'
}

@test "each remedy for the network works" {
    make_signs
    background probe serve tcp 127.0.0.1 5999 await "$SIGNS/never" >"$TEST_DIR/host"
    wait_until file_has "$TEST_DIR/host" ok
    pasted "--allow-net $PRIVATE:7001" -- probe tcp "$PRIVATE" 7001
    pasted "--allow-net '[$ECHO6]:7001'" -- probe tcp "$ECHO6" 7001
    pasted "--allow-net udp://$ECHO:7001" -- probe udp "$ECHO" 7001
    pasted "--allow-net localhost:5999" -- probe tcp 127.0.0.1 5999
    pasted "--allow-net api.lab.test" -- curl -sS https://api.lab.test/
    pasted "--allow-net api.lab.test:80" --allow-net api.lab.test -- curl -sS4 http://api.lab.test/
    pasted "--allow-net www.lab.test:443" --allow-net api.lab.test -- curl -sS4 https://api.lab.test/ \
        --next -sS --resolve "www.lab.test:443:$WEB" https://www.lab.test/
    pasted "--allow-net $ECHO:7001" --allow-net tls://echo.lab.test:7001 --allow-exec socat -- \
        sh -c 'echo plain | socat -t5 - tcp4:echo.lab.test:7001 | { read -r _; }'
    pasted "--allow-net 127.0.0.1:443" --allow-net '*.wild.test' -- getent ahostsv4 loopback.wild.test
}

@test "the remedy for a private name works in a policy" {
    policy <<<'network: {allow: ["*.corp.test:7001"]}'
    inside ENOENT tcp db.corp.test 7001
    policy <<<"network: {allow: ['*.corp.test:7001'], ${ERRORS##*; allow it with network.}}"
    inside ok tcp db.corp.test 7001
}

@test "a workspace below the top of a checkout is told why git fails, and what to do" {
    git init -q .
    mkdir -p 'a b/sub'
    git init -q 'a b'
    cd 'a b/sub'
    run -128 --separate-stderr session -p git -w . -- git status
    local line
    line=$(grep '^cordon: git will not work' <<<"$stderr")
    eval "run -0 --separate-stderr session -p git ${line##* with } -- git status"
    refute_contains "$stderr" "will not work"
    assert_event type=session.start workspace="$WORK/a b"
}

@test "under dev, tests of programs, libraries and writes do not go through the socket helper" {
    git init -q .
    mkfifo "$TEST_DIR/in"
    exec {TO}<>"$TEST_DIR/in"
    policy <<<'include: [dev, claude-code]'
    ANTHROPIC_API_KEY=none start_session -q -w . -- /usr/bin/python3 -uc 'import os
input("ready\n")
import _ssl
os.close(os.memfd_create("data"))
os.mkdir("new")
print(os.access("/usr/bin/true", os.X_OK))' <"$TEST_DIR/in" >"$TEST_DIR/out"
    local cordon=$! helper
    wait_until file_has "$TEST_DIR/out" ready
    helper=$(session_helper cordon-sockets)
    kill -STOP "$helper"
    echo >&"$TO"
    wait_until file_has "$TEST_DIR/out" True || { kill -CONT "$helper" && false; }
    kill -CONT "$helper" || true
    wait "$cordon"
}

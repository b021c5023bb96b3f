#!/usr/bin/env bats
# Program rules for places that the session writes: $SESSION/, and directories in the workspace.
# shellcheck disable=SC2016

load helpers

# bats test_tags=engines,once
@test "\$SESSION/ runs what lies in the session's own places, and nothing of the host's" {
    local shared
    shared=$(mktemp -d /run/shared.XXXXXX)
    chmod 755 "$shared"
    cp /usr/bin/echo "$shared"
    policy <<END
exec: {allow: [sh, cp, \$SESSION/]}
files: {write: [$shared]}
END
    run -0 session -q -w . -- sh -ec \
        'for d in . /tmp /var/tmp /dev/shm ~; do cp /usr/bin/echo $d/new; $d/new ran; done'
    assert_equal "${lines[*]}" 'ran ran ran ran ran'
    assert_event type=exec verdict=allow 'rule=$SESSION/'
    run -0 control "$shared/echo"
    run -126 session -w . -- sh -c "/usr/bin/echo || $shared/echo"
    assert_event type=exec verdict=deny path=/usr/bin/echo
    assert_event type=exec verdict=deny "path=$shared/echo"
}

@test "\$SESSION/ is a whole program rule, and policy diff knows what it covers" {
    policy <<<'exec: {allow: [$SESSION/bin/]}'
    run -2 cordon policy check "$POLICY"
    assert_contains "$output" 'can only be a whole program rule'
    policy <<<'files: {read: [$SESSION/]}'
    run -2 cordon policy check "$POLICY"
    policy <<<'exec: {allow: [$SESSION]}'
    echo '{version: 1, exec: {allow: [$WORKSPACE/, /tmp/]}}' >parts.yaml
    run -0 cordon policy diff "$POLICY" parts.yaml
    run -1 cordon policy diff parts.yaml "$POLICY"
    echo '{version: 1, exec: {allow: [/tmp/of-the-host/]}}' >host.yaml
    run -1 cordon policy diff "$POLICY" host.yaml
}

# bats test_tags=engines
@test "a declared directory need not exist, and is made, moved and removed as any other" {
    policy <<<'exec: {allow: [sh, cp, mv, rm, ln, mkdir, $WORKSPACE/web/node_modules/]}'
    local script='mkdir -p web/node_modules; cp /usr/bin/echo e; ln e web/node_modules/e
        web/node_modules/e one; rm -r web; mkdir -p web/stage/a; mv e web/stage/a
        mv web/stage web/node_modules; web/node_modules/a/e two
        mv web/node_modules web/node_modules2; web/node_modules2/a/e three'
    run -126 session -q -w . -- sh -ec "$script"
    assert_equal "${lines[*]:0:2}" 'one two'
    assert_event type=exec verdict=deny "path=$WORK/web/node_modules2/a/e"
    mkdir -p web/node_modules
    run -126 session -q -w . --workspace-mode direct -- sh -ec "$script"
    assert_equal "${lines[*]:0:2}" 'one two'
    refute_contains "$output" $'\nthree'
}

@test "a declared directory that the session cannot write opens no library beside it" {
    mkdir -p "$TEST_DIR/shared/fixed"
    chmod 777 "$TEST_DIR/shared"
    cp /usr/bin/echo "$TEST_DIR/shared/fixed"
    cp /usr/lib/*/libz.so.1 "$TEST_DIR/shared"
    local load="import ctypes; ctypes.CDLL('$TEST_DIR/shared/libz.so.1')"
    policy <<END
exec: {allow: [python3, $TEST_DIR/shared/fixed/]}
files: {write: [$TEST_DIR/shared], read: [$TEST_DIR/shared/fixed]}
END
    run -0 session "$TEST_DIR/shared/fixed/echo"
    run -0 control python3 -c "$load"
    run -1 session python3 -c "$load"
    assert_contains "$output" 'failed to map segment'
}

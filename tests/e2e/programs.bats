#!/usr/bin/env bats
# No undeclared program file starts. `true` is the undeclared program throughout.
# shellcheck disable=SC2154,SC2016

load helpers
load probe

TRUE=/usr/bin/true

teardown() {
    [[ ! -d $TEST_DIR/overlay ]] || umount "$TEST_DIR"/{overlay,layers,tmpfs}
    common_teardown
}

# A refusal's errno depends on the engine; `no` stands for any of them.
refused() {
    local got
    got=$(session -q "${OPTIONS[@]}" --allow-exec probe -- probe "${@:2}") || true
    assert_equal "$(sed -E 's/\bE(ACCES|PERM|NOSYS|ROFS|XDEV|BUSY|TXTBSY)\b/no/g' <<<"$got")" "$1"
}

# bats test_tags=engines
@test "an undeclared program fails with a permission error, and is recorded" {
    outside ok exec "$TRUE"
    inside "ok EACCES" --allow-exec printenv -- exec /usr/bin/printenv exec "$TRUE"
    assert_event type=session.start engine="$ENGINE"
    assert_event type=exec verdict=allow path=/usr/bin/printenv rule=printenv
    assert_event type=exec verdict=deny reason=undeclared path="$TRUE" program="$PROGRAMS/probe"
    assert_contains "$ERRORS" "--allow-exec $TRUE"
}

# bats test_tags=engines
@test "it does not start by a link, a descriptor, the loader or memory" {
    local acts=(symlink "$TRUE" link exec ./link exec-fd "$TRUE" exec-loader "$TRUE"
        exec-memfd "$TRUE" exec-memfd-loader "$TRUE" exec "/proc/self/root$TRUE")
    outside "ok ok ok ok ok ok ok" "${acts[@]}"
    OPTIONS=()
    refused "ok no no no no no no" "${acts[@]}"
    assert_event verdict=deny reason=loader
}

# bats test_tags=engines
@test "a copy does not start or map from any writable place, at any path length" {
    local place acts=() want=()
    mkdir "$TEST_DIR/out"
    policy <<<"files: {write: [$TEST_DIR/out]}"
    outside "ok ok ok ok" copy "$TRUE" ./control exec ./control exec-loader ./control map-code ./control
    for place in . /tmp /dev/shm "$HOME" "$TEST_DIR/out"; do
        acts+=(copy "$TRUE" "$place/x" exec "$place/x" exec-loader "$place/x" map-code "$place/x")
        want+=(ok no no no)
    done
    OPTIONS=(-w .)
    refused "${want[*]} no ok ok no" "${acts[@]}" exec ./control descend copy "$TRUE" x exec ./x
    assert_event verdict=deny path="$WORK/x"
    assert_event verdict=deny path=/dev/shm/x
}

# bats test_tags=engines
@test "a declared file that is written over, or replaced, does not start" {
    local mode
    for mode in disposable direct; do
        cp /usr/bin/printenv first
        cp /usr/bin/printenv second
        cp /usr/bin/printenv third
        OPTIONS=(-w . --workspace-mode "$mode" --allow-exec ./first --allow-exec ./second
            --allow-exec ./third)
        local acts=(exec ./first copy "$TRUE" first exec ./first tamper second exec ./second
            copy "$TRUE" new rename new third exec ./third)
        if [[ $ENGINE == landlock ]]; then
            refused "ok no ok no ok ok no ok" "${acts[@]}"
        else
            refused "ok ok no ok no ok ok no" "${acts[@]}"
            assert_event verdict=deny reason=changed path="$WORK/second"
            assert_event verdict=deny reason=changed path="$WORK/third"
        fi
    done
}

# bats test_tags=engines,once
@test "when an upgrade replaces a declared file, the denial says that it changed" {
    make_signs
    mkdir "$TEST_DIR/bin"
    cp "$TRUE" "$TEST_DIR/bin/tool"
    policy <<END
exec: {allow: [probe, $TEST_DIR/bin/tool]}
files: {read: [$SIGNS, $TEST_DIR/bin]}
END
    start_session probe exec "$TEST_DIR/bin/tool" await "$SIGNS/go" exec "$TEST_DIR/bin/tool" \
        >"$TEST_DIR/out" 2>"$TEST_DIR/errors"
    local cordon=$!
    wait_until file_has "$TEST_DIR/out" ok
    cp "$TRUE" "$TEST_DIR/bin/new"
    mv "$TEST_DIR/bin/new" "$TEST_DIR/bin/tool"
    touch "$SIGNS/go"
    wait "$cordon" || true
    assert_equal "$(<"$TEST_DIR/out")" "ok ok EACCES"
    assert_contains "$(<"$TEST_DIR/errors")" changed
    assert_event verdict=deny reason=changed
}

# bats test_tags=engines
@test "a script's interpreter must be declared too" {
    outside "ok ok ok" script a "$TRUE" script b /usr/bin/echo exec ./a
    inside "EACCES ok" -w . --allow-exec '$WORKSPACE/' --allow-exec /usr/bin/echo -- exec ./a exec ./b
    assert_event verdict=deny path="$TRUE"
}

# bats test_tags=engines
@test "directory rules, \$WORKSPACE/ and exec.deny hold on ext4, tmpfs and overlayfs" {
    local kind acts=() want=() allow=() deny=()
    mkdir -p "$TEST_DIR"/{ext4,tmpfs,overlay,lower,layers} sub
    mount -t tmpfs tmpfs "$TEST_DIR/tmpfs"
    mount -t tmpfs tmpfs "$TEST_DIR/layers"
    mkdir "$TEST_DIR"/layers/{upper,work}
    for kind in ext4 tmpfs lower; do
        mkdir -p "$TEST_DIR/$kind"/{in/deep,in/shut,out}
        tee "$TEST_DIR/$kind"/{in/deep/yes,in/no,in/shut/no,out/no} <"$TRUE" >/dev/null
        chmod -R 755 "$TEST_DIR/$kind"
    done
    mount -t overlay overlay "$TEST_DIR/overlay" \
        -o "lowerdir=$TEST_DIR/lower,upperdir=$TEST_DIR/layers/upper,workdir=$TEST_DIR/layers/work"
    for kind in "$TEST_DIR"/{ext4,tmpfs,overlay}; do
        allow+=("$kind/in/,") deny+=("$kind/in/no," "$kind/in/shut/,")
        acts+=(exec "$kind/in/deep/yes" exec "$kind/in/no" exec "$kind/in/shut/no" exec "$kind/out/no")
        want+=(ok EACCES EACCES EACCES)
    done
    cp "$TRUE" sub/no
    policy <<END
exec: {allow: [${allow[*]} \$WORKSPACE/], deny: [${deny[*]} \$WORKSPACE/sub/no]}
files: {read: [$TEST_DIR/ext4, $TEST_DIR/tmpfs, $TEST_DIR/overlay]}
END
    outside "ok ok ok ok ok ok ok ok ok ok ok ok" "${acts[@]}"
    inside "${want[*]} ok ok ok EACCES ok EACCES ok ok ok" -w . -- "${acts[@]}" \
        copy "$TRUE" built exec ./built map-code built exec sub/no rename sub moved exec moved/no \
        descend copy "$TRUE" x exec ./x
    assert_event verdict=deny reason=deny-rule path="$TEST_DIR/overlay/in/no"
}

# bats test_tags=engines
@test "a directory rule does not declare the loader, and no loader maps a denied file" {
    OPTIONS=(--allow-exec /usr/lib/)
    refused no exec-loader "$TRUE"
    assert_event verdict=deny reason=loader
    policy <<<"exec: {allow: [any], deny: [$TRUE]}"
    OPTIONS=()
    refused "ok ENOEXEC" exec-loader /usr/bin/printenv exec-loader "$TRUE"
}

# bats test_tags=engines
@test "exec: any starts anything but what is denied, and records it" {
    policy <<<"exec: {allow: [any], deny: [$TRUE]}"
    inside "ok ok EACCES EACCES" copy /usr/bin/printenv /tmp/x exec /tmp/x exec "$TRUE" exec-fd "$TRUE"
    assert_event verdict=allow rule=any path=/tmp/x
}

# bats test_tags=engines
@test "a deny on a file with other hard links holds, or is refused" {
    cp "$TRUE" one
    ln one other
    policy <<<'exec: {allow: [probe, $WORKSPACE/], deny: [$WORKSPACE/one]}'
    run session -q -w . --workspace-mode direct -- probe exec ./one exec ./other
    if [[ $ENGINE == landlock ]]; then
        assert_equal "$status" 125
        assert_contains "$output" "other hard links"
    else
        assert_equal "$output" "EACCES EACCES"
    fi
}

# bats test_tags=kernel
@test "no rule weakens when caches drop and the supervisor is stopped" {
    [[ $ENGINE == bpf-lsm ]] || skip "on landlock an exec waits for the supervisor"
    make_signs
    mkdir shut
    tee no yes shut/no <"$TRUE" >/dev/null
    chmod -R 755 .
    policy <<END
exec: {allow: [\$WORKSPACE/], deny: [\$WORKSPACE/no, \$WORKSPACE/shut/]}
files: {write: [$SIGNS]}
END
    start_session -q -w . --allow-exec probe -- probe interfaces await "$SIGNS/go" exec ./yes \
        exec ./no exec shut/no exec "$TRUE" write "$SIGNS/done" >"$TEST_DIR/out"
    local cordon=$!
    wait_until file_has "$TEST_DIR/out" ok
    kill -STOP "$cordon"
    echo 2 >/proc/sys/vm/drop_caches
    touch "$SIGNS/go"
    wait_until test -e "$SIGNS/done"
    kill -CONT "$cordon"
    wait "$cordon" || true
    assert_equal "$(<"$TEST_DIR/out")" "ok ok ok EACCES EACCES EACCES ok"
}

@test "every one of many execs at once is recorded, also after the supervisor was stopped" {
    [[ $ENGINE == landlock ]] || skip "on bpf-lsm, execs pass the ring"
    make_signs
    policy <<<$'exec: any\nfiles: {write: ['"$SIGNS]}"
    start_session sh -c 'echo ready; until [ -e "$0/go" ]; do :; done
        i=0; while [ $((i += 1)) -le 40 ]; do /usr/bin/true "$i" & done; : >"$0/forked"; wait' \
        "$SIGNS" >"$TEST_DIR/out"
    local cordon=$!
    wait_until file_has "$TEST_DIR/out" ready
    find_supervisor
    kill -STOP "$SUPERVISOR"
    touch "$SIGNS/go"
    wait_until test -e "$SIGNS/forked"
    kill -CONT "$SUPERVISOR"
    wait "$cordon"
    assert_equal "$(record -s 'map(select(.path == "/usr/bin/true") | .argv[1]) | unique | length')" 40
}

@test "a first command by a relative path, and a script without #!, are recorded with their arguments" {
    [[ $ENGINE == landlock ]] || skip "on bpf-lsm, the kernel names them"
    echo 'echo "got $1"' >bare
    chmod 755 bare
    policy <<<'exec: any'
    run -0 session -q -w . -- ./bare word
    assert_equal "$output" "got word"
    assert_equal "$(record -s -c 'map(select(.type == "exec") | .argv)')" \
        '[["./bare","word"],["/bin/sh","./bare","word"]]'
}

@test "a process that made itself undumpable starts a program by its descriptor" {
    policy <<<'exec: {allow: [python3, "true"]}'
    run -0 session /usr/bin/python3 -c 'import ctypes, os
assert ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) == 0
os.execve(os.open("/usr/bin/true", os.O_RDONLY), ["true"], {})'
    assert_event type=exec verdict=allow path="$TRUE"
}

# bats test_tags=engines,once
@test "a program that cannot be read starts declared programs, and no other, nor the loader" {
    install -D -m 711 -o "$OTHER_UID" -g "$OTHER_UID" "$PROGRAMS/probe" "$TEST_DIR/bin/closed"
    local library=/usr/lib/git-core/git-sh-i18n--envsubst
    outside "ok ok" exec /usr/bin/printenv exec-loader /usr/bin/printenv
    policy <<<"exec: {allow: [$TEST_DIR/bin/closed, printenv]}"
    run session -q -- "$TEST_DIR/bin/closed" exec /usr/bin/printenv exec "$TRUE" exec "$library" \
        exec-loader /usr/bin/printenv
    [[ $output =~ ^ok\ EACCES\ EACCES\ E[A-Z]+$ ]] || fail "$output"
    assert_event type=exec verdict=allow path="$TEST_DIR/bin/closed"
    assert_event type=exec verdict=deny reason=loader
}

@test "changing the path during an exec gains nothing" {
    outside ok exec-race "$TRUE" /usr/bin/false
    inside EACCES --allow-exec "$TRUE" -- exec-race "$TRUE" /usr/bin/false
}

@test "python3 runs through its link, and through a virtual environment's" {
    /usr/bin/python3 -m venv --without-pip "$TEST_DIR/venv"
    run -0 session "$TEST_DIR/venv/bin/python3" -c 'import sys; print(sys.prefix)'
    assert_equal "$output" "$TEST_DIR/venv"
}

@test "a declared script starts #!/usr/bin/env node" {
    printf '#!/usr/bin/env node\nconsole.log(6 * 7)\n' >tool
    chmod +x tool
    run -0 session -w . -- ./tool
    assert_equal "$output" 42
}

# bats test_tags=kernel
@test "the engine is chosen by trying, and a named one that cannot run is an error" {
    run -0 cordon run -- true
    run -0 cordon doctor
    local best=landlock
    [[ ! $output =~ bpf-lsm\ +ok ]] || best=bpf-lsm
    assert_event type=session.start engine="$best"
    [[ $output =~ engine\ +ok\ +$best ]]
    [[ $best == bpf-lsm ]] && return
    run -125 cordon run --engine bpf-lsm -- echo ran
    assert_contains "$output" "lsm="
    refute_contains "$output" ran
}

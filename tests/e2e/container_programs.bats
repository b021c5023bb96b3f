# A container's program rules, and its packet sockets, on whichever engine the kernel offers.
# shellcheck disable=SC2016,SC2034,SC2154

load attach

setup() {
    common_setup
    POLICY=$CORDON_ROOT/etc/cordon/policies/agent.yaml
    mkdir -p "${POLICY%/*}"
    policy <<<'exec: {allow: [probe, sh]}'
    find_container_engine
}

wall() {
    "$CORDON" attach -q --once -p "$POLICY" "$@" --pid "$CONTAINER_PID" >/dev/null 3>&- 4>&-
}

# gives WORDS ACT...: in the container `box`. REFUSED is what a refused exec gives on this engine.
gives() {
    local got
    got=$(container_exec box probe "${@:2}") || true
    assert_equal "$got" "${1//REFUSED/$REFUSED_EXEC}"
}

# A container as Docker makes it, whose filter closes user namespaces. /opt/true is a static program.
make_box() {
    container_make box
    container_close_user_namespaces box
    mkdir "$ROOTFS/opt"
    cp /bin/busybox "$ROOTFS/opt/true"
}

need_fanotify() {
    [[ $CONTAINER_ENGINE == fanotify ]] || skip "this kernel gives containers $CONTAINER_ENGINE"
}

holders() {
    local pid
    for pid in $(pgrep -x cordon-holder); do
        [[ ! $(find "/proc/$pid/fd" -lname "$CORDON_ROOT/*" 2>/dev/null) ]] || echo "$pid"
    done
}

# has_holders COUNT [DEAD PID]
has_holders() {
    local found
    mapfile -t found < <(holders)
    ((${#found[@]} == $1)) && [[ " ${found[*]} " != *" ${2-none} "* ]]
}

kill_keeper() {
    local keeper
    find_session
    keeper=$(supervisor_of "$SESSION")
    kill -KILL "$keeper"
    wait_until has_ended "$keeper"
    wait_until lacks_monitor
}

ROUTES=(exec /bin/undeclared exec-fd /bin/undeclared exec-loader /bin/undeclared
    copy /bin/undeclared /dev/copy exec /dev/copy script /tmp/script /bin/undeclared exec /tmp/script)

# bats test_tags=kernel,once
@test "attach walls and records the programs of a container, and detach frees them" {
    make_box
    container_start box
    gives 'ok ok ok ok ok ok ENOEXEC ok ok' "${ROUTES[@]}" exec-memfd /bin/undeclared exec-loader /bin/probe
    rm "$ROOTFS/tmp/script"
    container_exec box rm /dev/copy

    wall
    gives 'REFUSED REFUSED REFUSED ok REFUSED ok REFUSED EACCES REFUSED ok' "${ROUTES[@]}" exec-memfd /bin/undeclared \
        exec-loader /bin/probe exec /bin/probe
    wait_until has_event type=exec verdict=deny reason=loader
    assert_event type=session.start engine="$CONTAINER_ENGINE"
    assert_event type=exec verdict=deny reason=undeclared path=/bin/undeclared
    assert_event type=exec verdict=deny path=/dev/copy
    assert_event type=exec verdict=allow path=/bin/probe rule=probe
    assert_equal "$(grep -c '"verdict":"allow".*ld-linux' "$RECORD")" 0

    "$CORDON" detach "$SESSION"
    gives 'ok ok' exec /bin/undeclared exec-memfd /bin/undeclared
    wait_until has_holders 0
}

# bats test_tags=kernel,once
@test "the wrapper walls programs from the first on, also in a user namespace and in memory" {
    local acts=(exec /bin/undeclared exec-memfd /opt/true exec /bin/probe)
    container_make box sh -c 'probe "$@"; unshare -Urm sh -c "mount -t tmpfs new /tmp &&
        cp /opt/true /tmp && /tmp/true && echo started" 2>/dev/null; exit 0' - "${acts[@]}"
    mkdir "$ROOTFS/opt"
    cp /bin/busybox "$ROOTFS/opt/true"
    run -0 container_run box
    assert_equal "${lines[*]}" 'ok ok ok started'

    RUNTIME=("$CORDON" runtime --policy agent)
    run -0 container_run box
    assert_equal "${lines[-1]}" "$REFUSED_EXEC EACCES ok"
    wait_until no_live_session
    assert_event type=exec verdict=deny path=/bin/undeclared

    container_edit box '.process.args = ["undeclared", "print", "ran"]'
    run ! container_run box
    refute_contains "$output" ran
}

@test "an exec that fails half-way gives the loader no leave, by either name of a program" {
    make_box
    root_add "$ROOTFS" bash
    ln "$ROOTFS/bin/probe" "$ROOTFS/bin/linked"
    mkdir upper scratch merged
    mount -t overlay root -o "lowerdir=$ROOTFS,upperdir=upper,workdir=scratch,index=off" merged
    container_edit box --arg root "$WORK/merged" '.root.path = $root'
    policy <<<'exec: {allow: [probe, bash]}'
    container_start box
    umount -l merged
    # The argument is too long, which the kernel learns after it has opened the program.
    local loader name script='shopt -s execfail; exec "$1" "$(printf %200000s)"; exec "$0" /bin/undeclared print ran'
    loader=$(ldd "$ROOTFS/bin/probe" | grep -oP '^\s\K/\S+')
    run -0 container_exec box bash -c "$script" "$loader" /bin/probe
    assert_contains "$output" ran

    wall
    for name in probe linked; do
        run ! container_exec box bash -c "$script" "$loader" "/bin/$name"
        assert_contains "$output" 'Argument list too long'
        refute_contains "$output" ran
    done
    wait_until has_event type=exec verdict=deny reason=loader
}

@test "deny rules, directories and changed files are judged by what the file is" {
    policy <<<'exec: {allow: [probe, /opt/, /bin/undeclared], deny: [/opt/no/, /opt/false]}'
    make_box
    mkdir "$ROOTFS"/{opt/no,other}
    cp /bin/busybox "$ROOTFS/opt/false"
    cp /bin/busybox "$ROOTFS/opt/no/true"
    cp /bin/busybox "$ROOTFS/other/true"
    container_start box
    gives 'ok ok ok' exec /opt/no/true exec /other/true exec /bin/undeclared

    wall
    gives 'ok REFUSED REFUSED ok REFUSED' exec /opt/true exec /opt/no/true exec /other/true rename /other /opt/other \
        exec /opt/other/true
    gives 'ok REFUSED ok ok REFUSED' rename /opt/false /opt/yes exec /opt/yes exec /bin/undeclared \
        tamper /bin/undeclared exec /bin/undeclared
    wait_until has_event type=exec verdict=deny reason=changed path=/bin/undeclared
    assert_event type=exec verdict=deny rule=/opt/false path=/opt/yes
    assert_event type=exec verdict=deny rule=/opt/no/
}

@test "a program in another user's home is found, by a reader without privilege" {
    policy <<<'exec: {allow: [probe, /home/app/tool], deny: [/home/app/true]}'
    make_box
    install -d -m 700 -o 1000 "$ROOTFS/home/app"
    cp "$ROOTFS/bin/undeclared" "$ROOTFS/home/app/tool"
    cp /bin/busybox "$ROOTFS/home/app/true"
    container_start box
    wall
    gives 'ok REFUSED' exec /home/app/tool exec /home/app/true
    wait_until has_event type=exec verdict=deny rule=/home/app/true
    "$CORDON" detach "$SESSION"

    chmod 700 "$ROOTFS/opt"
    policy <<<'exec: {allow: [probe, /opt/true], deny: [/home/app/true]}'
    run -2 wall
    assert_contains "$output" 'cannot look for denied programs'
}

# bats test_tags=kernel,once
@test "a mount that comes later is under the rules too" {
    make_box
    mkdir -p shared
    mount --bind shared shared
    mount --make-shared shared
    mkdir shared/late
    container_edit box --arg shared "$WORK/shared" '.linux.rootfsPropagation = "rslave" |
        .mounts += [{destination: "/shared", source: $shared, options: ["rbind", "rslave"]}]'
    container_start box
    wall
    mount -t tmpfs late shared/late
    cp /bin/busybox shared/late/true
    run container_exec box probe exec /shared/late/true
    local walled=$output
    "$CORDON" detach "$(last_session)"
    run container_exec box probe exec /shared/late/true
    umount -R shared
    assert_equal "$walled $output" "$REFUSED_EXEC ok"
}

@test "a mount on the root is recorded as unwatched if it stays, but not in passing, as a runtime's is" {
    need_fanotify
    make_box
    container_start box
    wall
    nsenter --mount --target "$CONTAINER_PID" /bin/sh -c '/bin/mount -t tmpfs old / && /bin/umount -l /'
    gives REFUSED exec /opt/true
    "$CORDON" detach "$(last_session)"
    refute_event type=lost
    wall
    nsenter --mount --target "$CONTAINER_PID" /bin/mount -t tmpfs cover /
    wait_until assert_event type=lost
}

@test "whichever of cordon's processes is killed, no exec passes unjudged" {
    need_fanotify
    make_box
    container_start box
    wall
    kill_keeper
    local pid
    for pid in $(holders); do
        assert_equal "$(grep -E '^(Uid|CapPrm|Seccomp):' "/proc/$pid/status" | xargs)" \
            'Uid: 65520 65520 65520 65520 CapPrm: 0000000000000000 Seccomp: 2'
        kill -KILL "$pid"
        wait_until has_holders 2 "$pid"
    done
    background runc "${RUNC_ROOT[@]}" exec box undeclared write /tmp/ran </dev/null
    local exec=$!
    wait_until waits_for_gate
    "$CORDON" ps
    wait_until has_ended "$exec"
    [[ ! -e $ROOTFS/tmp/ran ]]
    gives 'REFUSED ok' exec /bin/undeclared exec /bin/probe
    wait_until has_event type=exec verdict=allow rule=probe
}

waits_for_gate() {
    local pid
    for pid in $(<"$CONTAINER_CGROUP/cgroup.procs"); do
        ! grep -qs fanotify "/proc/$pid/wchan" || return 0
    done
    false
}

@test "if all are killed at once, the next keeper raises the wall again and records the gap" {
    need_fanotify
    make_box
    container_start box
    wall
    kill_keeper
    local pids
    mapfile -t pids < <(holders)
    kill -STOP "${pids[@]}"
    kill -KILL "${pids[@]}"
    wait_until has_holders 0
    run -0 "$CORDON" ps
    gives 'REFUSED ok' exec /bin/undeclared exec /bin/probe
    wait_until grep -q 'session.resume.*programs were not walled' "$RECORD"
}

@test "allow --exec adds a program for its time, also under a later keeper" {
    policy <<<'exec: {allow: [probe], deny: [/bin/busybox]}'
    make_box
    container_start box
    wall
    find_session
    gives 'REFUSED REFUSED' exec /bin/undeclared exec /opt/true
    run ! "$CORDON" allow "$SESSION" --exec /bin/busybox
    assert_contains "$output" 'exec.deny'
    "$CORDON" allow "$SESSION" --exec /opt/true
    kill_keeper
    "$CORDON" ps
    gives 'REFUSED ok' exec /bin/undeclared exec /opt/true

    "$CORDON" allow "$SESSION" --exec /bin/undeclared --for 1h
    gives ok exec /bin/undeclared
    "$CORDON" allow "$SESSION" --exec /bin/undeclared --for 1s
    wait_until has_event type=grant action=expire
    gives 'REFUSED ok' exec /bin/undeclared exec /opt/true
}

@test "audit mode records programs, and holds none up without its keeper" {
    make_box
    container_start box
    wall --audit
    gives ok exec /bin/undeclared
    wait_until has_event type=exec verdict=deny enforced=false path=/bin/undeclared
    kill_keeper
    gives ok exec /bin/undeclared
    "$CORDON" ps
}

# frames_seen: how many of the probe's frames have reached the host's end of the container's link.
frames_seen() {
    nft list chain bridge frames arriving | grep -oP 'packets \K\d+'
}

# bats test_tags=kernel,once
@test "with NET_RAW, no frame of a packet socket leaves, however it is sent" {
    policy <<END
exec: any
network: {allow: ["$ECHO:7001"]}
END
    container_make box
    container_start box
    nft -f - <<END
table bridge frames {
    chain arriving {
        type filter hook prerouting priority 0
        ether type 0x88b5 counter drop
    }
}
END
    local acts=(frame eth0 queued frame eth0 direct)
    gives 'ok ok' "${acts[@]}"
    assert_equal "$(frames_seen)" 2

    wall
    run container_exec box probe "${acts[@]}"
    gives 'ok ok ok' tcp "$ECHO" 7001 serve tcp 127.0.0.1 9000 tcp 127.0.0.1 9000
    assert_equal "$(frames_seen)" 2
    wait_until has_event type=connect verdict=deny reason=socket-kind protocol=packet

    "$CORDON" detach "$SESSION"
    gives 'ok ok' "${acts[@]}"
    assert_equal "$(frames_seen)" 4
    nft delete table bridge frames
}

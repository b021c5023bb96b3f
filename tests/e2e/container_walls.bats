# What the kernel's programs do differently for a cgroup that cordon did not make.
# shellcheck disable=SC2154

load attach

wall() {
    "$CORDON" attach -q --once -p "$POLICY" "$@" --pid "$CONTAINER_PID" >/dev/null
}

# gives WORDS ACT...: in the container `box`.
gives() {
    local got
    got=$(container_exec box probe "${@:2}") || true
    assert_equal "$got" "$1"
}

# On the host's network, the fanotify engine takes only a container that cannot make packet sockets.
make_box() {
    container_make box "$@"
    find_container_engine
    [[ $CONTAINER_ENGINE != fanotify ]] || container_confine box
}

# show_groups DIRECTORY: mounts the lab's cgroups there, read-only from the start, as it propagates.
show_groups() {
    mkdir -p "$WORK/staged"
    mount --bind -o ro "${CONTAINER_CGROUP%/*}" "$WORK/staged"
    mount --bind "$WORK/staged" "$1"
    umount "$WORK/staged"
}

need_guard() {
    find_container_engine
    [[ $CONTAINER_ENGINE != fanotify ]] || skip 'needs BPF LSM or tracing programs'
}

# bats test_tags=kernel
@test "a container keeps its loopback, but for the engine's resolver, and admits only listen ports" {
    policy <<<$'exec: any\nnetwork: {listen: [8000]}'
    make_box probe serve tcp 0.0.0.0 8000 serve tcp 0.0.0.0 8001 serve udp 127.0.0.11 4053 \
        write /tmp/up await /never
    container_start box
    wait_until test -e "$ROOTFS/tmp/up"
    gives ok udp 127.0.0.11 4053
    probe tcp "$CONTAINER_ADDRESS" 8001

    wall
    gives 'ok EPERM ok ok' tcp 127.0.0.1 8001 udp 127.0.0.11 4053 serve udp 127.0.0.1 9 udp 127.0.0.1 9
    run -1 env PROBE_SECONDS=1 probe tcp "$CONTAINER_ADDRESS" 8000 tcp "$CONTAINER_ADDRESS" 8001
    assert_equal "$output" 'ok EINPROGRESS'
    wait_until has_event type=connect verdict=deny reason=inbound port=8001
    assert_event type=connect verdict=allow rule=listen port=8000
    assert_event type=connect verdict=deny reason=name-server address=127.0.0.11
}

# bats test_tags=kernel
@test "on the host's network, a container reaches its older servers and not the host's" {
    policy <<<'exec: any'
    background probe serve tcp 0.0.0.0 8001 write "$WORK/up" await /never
    make_box probe serve tcp 127.0.0.1 8000 write /tmp/up await /never
    container_edit box 'del(.linux.namespaces[] | select(.type == "network"))'
    container_start box
    wait_until test -e "$ROOTFS/tmp/up" -a -e "$WORK/up"
    gives 'ok ok' tcp 127.0.0.1 8000 tcp 127.0.0.1 8001

    wall
    gives 'ok EPERM EADDRINUSE' tcp 127.0.0.1 8000 tcp 127.0.0.1 8001 serve tcp 0.0.0.0 8001
    wait_until has_event type=connect verdict=deny reason=host-service port=8001
}

# bats test_tags=kernel
@test "a container whose runtime made its network finds its IPv6 neighbours" {
    policy <<<$'exec: any\nnetwork: {allow: ["[fd00:30::1]:8000"]}'
    make_box
    container_edit box '(.linux.namespaces[] | select(.type == "network")) |= del(.path)'
    container_start box
    wall
    ip link add name six up type veth peer name eth0 netns "$CONTAINER_PID"
    ip address add fd00:30::1/64 dev six nodad
    nsenter --net --target "$CONTAINER_PID" ip -batch - <<END
link set eth0 up
address add fd00:30::2/64 dev eth0 nodad
END
    background probe serve tcp fd00:30::1 8000 write "$WORK/up" await /never
    wait_until test -e "$WORK/up"
    gives 'ok EPERM' tcp fd00:30::1 8000 tcp fd00:30::1 8001
    wait_until has_event type=connect verdict=deny port=8001
    refute_event reason=packet
}

# bats test_tags=kernel
@test "in a writable root, what is newer than the wall is neither a program nor a library" {
    need_guard
    policy <<END
exec: {allow: [probe, /opt/tools/, /opt/built/]}
files: {write: [/opt/built]}
END
    make_box probe await /never
    mkdir -p "$ROOTFS"/opt/{tools,built,other}
    for tool in tools/true tools/false other/true; do
        cp /bin/busybox "$ROOTFS/opt/$tool"
    done
    container_start box
    gives 'ok ok ok' exec /opt/other/true copy /bin/undeclared /tmp/early map-code /tmp/early

    wall
    gives 'ok EACCES ok ok' exec /opt/tools/true exec /opt/other/true \
        copy /bin/busybox /opt/built/true exec /opt/built/true
    gives 'ok EACCES ok EACCES ok EACCES' copy /bin/busybox /opt/tools/sh exec /opt/tools/sh \
        tamper /opt/tools/false exec /opt/tools/false \
        rename /opt/other /opt/tools/other exec /opt/tools/other/true
    gives 'ok ok EPERM EACCES' map-code /bin/undeclared copy /bin/undeclared /tmp/late \
        map-code /tmp/late exec-loader /bin/undeclared
    wait_until has_event type=exec verdict=deny reason=loader
    assert_event type=exec verdict=deny reason=changed path=/opt/tools/other/true
    assert_event type=exec verdict=deny reason=library path=/tmp/late
}

# bats test_tags=kernel
@test "with NET_RAW and no seccomp, a container still has only plain sockets and options" {
    need_guard
    policy <<<'exec: any'
    make_box
    container_start box
    gives 'ok ok ok EINVAL ok' socket 17 3 0 socket 2 3 1 socket 16 3 2 option-32 socket 16 3 9

    wall
    gives 'EPERM EPERM EPERM EPERM EPERM ok EINVAL' socket 17 3 0 socket 2 3 1 socket 16 3 2 option-32 \
        socket 40 1 0 interfaces socket 16 3 9
    wait_until has_event type=connect verdict=deny reason=socket-kind protocol=vsock
    assert_event type=connect verdict=deny reason=socket-kind protocol=packet
    assert_event type=connect verdict=deny reason=socket-kind protocol=ip-1
}

# bats test_tags=kernel
@test "an old file that is changed through a mapping is neither a program nor a library" {
    need_guard
    policy <<<'exec: {allow: [probe, /opt/tools/]}'
    make_box probe await /never
    mkdir -p "$ROOTFS/opt/tools"
    cp /bin/busybox "$ROOTFS/opt/tools/true"
    container_start box
    gives 'ok ok' tamper-unseen /opt/tools/true exec /opt/tools/true

    wall
    gives 'ok ok EACCES' exec /opt/tools/true tamper-unseen /opt/tools/true exec /opt/tools/true
    gives 'ok ok EPERM' map-code /bin/undeclared tamper-unseen /bin/undeclared map-code /bin/undeclared
    wait_until has_event type=exec verdict=deny reason=library path=/bin/undeclared
    assert_event type=exec verdict=deny reason=changed path=/opt/tools/true
}

# bats test_tags=kernel
@test "an undeclared program does not start in the loader's place" {
    need_guard
    policy <<<'exec: {allow: [probe, /opt/true]}'
    make_box probe await /never
    root_add "$ROOTFS" true
    local loader
    loader=$ROOTFS$(ldd /bin/true | grep -oP '^\s\K/\S+')
    mkdir "$ROOTFS/opt"
    cp /bin/true "$ROOTFS/opt/true"
    cp "$loader" "$ROOTFS/opt/undeclared"
    container_start box
    mv "$loader" "$loader.real"
    ln -s /opt/undeclared "$loader"
    run -0 container_exec box /opt/true
    mv "$loader.real" "$loader"

    wall
    run -0 container_exec box /opt/true
    ln -sf /opt/undeclared "$loader"
    run ! container_exec box /opt/true
    wait_until has_event type=exec verdict=deny path=/opt/undeclared
}

# bats test_tags=kernel
@test "a container gains nothing by the number of its runtime's mount namespace" {
    need_guard
    policy <<<'exec: {allow: [probe, sh]}'
    make_box probe write /tmp/up await /never
    cat >"$ROOTFS/climb" <<'END'
[ "$(stat -Lc %i /proc/self/ns/mnt)" != "$1" ] || exec probe exec /opt/true
[ "$2" = 0 ] || unshare -m sh /climb "$1" $(($2 - 1))
exit
END
    mkdir "$ROOTFS/opt"
    cp /bin/busybox "$ROOTFS/opt/true"
    background unshare --mount runc "${RUNC_ROOT[@]}" run --bundle "$BUNDLE" box </dev/null
    wait_until test -e "$ROOTFS/tmp/up"
    CONTAINER_PID=$(oci state box | jq .pid)
    local runtime number
    runtime=$(($(ps -o ppid= "$CONTAINER_PID")))
    number=$(stat -Lc %i "/proc/$runtime/ns/mnt")
    gives ok exec /opt/true

    wall
    background runc "${RUNC_ROOT[@]}" exec box unshare -Ur sh -c \
        ">/tmp/ready; until [ -e /tmp/go ]; do sleep 0.1; done; sh /climb $number 64 >/tmp/got" </dev/null
    wait_until test -e "$ROOTFS/tmp/ready"
    kill -KILL "$runtime"
    wait_until test ! -e "/proc/$runtime/ns/mnt"
    touch "$ROOTFS/tmp/go"
    wait_until test -s "$ROOTFS/tmp/got"
    assert_equal "$(<"$ROOTFS/tmp/got")" EACCES
}

@test "audit mode keeps a localhost port that the host's NAT leads elsewhere" {
    policy <<<'exec: any'
    background probe serve tcp 127.0.0.1 8001 write "$WORK/up" await /never
    make_box
    container_edit box 'del(.linux.namespaces[] | select(.type == "network"))'
    container_start box
    wait_until test -e "$WORK/up"
    nft -f - <<END
table ip published {
    chain out {
        type nat hook output priority -100
        tcp dport 8018 dnat to 127.0.0.1:8001
    }
}
END
    gives 'ok ECONNREFUSED' tcp 127.0.0.1 8018 tcp 127.0.0.1 8019

    wall --audit
    gives 'ECONNREFUSED ok' tcp 127.0.0.1 8019 tcp 127.0.0.1 8018
    nft delete table ip published
    wait_until has_event type=connect verdict=deny port=8018
    refute_event port=8019
}

# bats test_tags=kernel
@test "a container cannot fork out of its cgroup through a read-only mount" {
    policy <<<'exec: any'
    make_box
    local above=$WORK/above
    mkdir -p "$above/groups" "${CONTAINER_CGROUP%/*}/beside"
    container_edit box --arg above "$above" '.linux.rootfsPropagation = "rslave" |
        .mounts += [{destination: "/above", source: $above, options: ["rbind", "rslave"]}]'
    container_start box
    show_groups "$above/groups"
    run -2 wall
    local refusal=$output
    run container_exec box probe fork-into /above/groups/beside
    umount "$above/groups"
    assert_contains "$refusal" 'leave its cgroup'
    [[ $CONTAINER_ENGINE != fanotify ]] || return 0
    [[ $output != EROFS ]] || skip 'this kernel heeds the mount'
    assert_equal "$output" ok

    # Mounts are judged once, so only the kernel stops one that comes later.
    wall
    show_groups "$above/groups"
    run container_exec box probe fork-into /above/groups/beside
    umount "$above/groups"
    assert_equal "$output" ENOSYS
}

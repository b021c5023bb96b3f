#!/usr/bin/env bats
# Nothing of the host is there.
# shellcheck disable=SC2154,SC2016

load helpers
load probe

# bats test_tags=engines
@test "the host's files, devices and kernel settings can be neither read nor changed" {
    echo secret >"$HOME/secret"
    local unseen=(read "$HOME/secret" read /etc/shadow read /sys/kernel read /sys/fs/cgroup
        read /dev/kmsg read /proc/$$ read "$CORDON_ROOT")
    local covered=(read /proc/sys/kernel/hostname read /proc/cmdline read /proc/interrupts
        read /proc/sysvipc/shm)
    outside "ok ok ok ok ok ok ok ok ok ok ok" "${unseen[@]}" "${covered[@]}"
    inside "ENOENT ENOENT ENOENT ENOENT ENOENT ENOENT ENOENT EACCES EACCES EACCES EACCES EROFS EROFS EROFS" \
        "${unseen[@]}" "${covered[@]}" write /usr/bin/new write /etc/new write /new
}

# bats test_tags=engines
@test "the host's processes and IPC are not there" {
    use_test_user
    background setpriv --reuid "$TEST_UID" sleep 60
    local pid=$! segment
    segment=$(as_user ipcmk -M 4096 | grep -oE '[0-9]+$')
    run as_user probe signal "$pid" read "/proc/$pid/status" shm "$segment"
    local control=$output
    run session -q --allow-exec probe -- probe signal "$pid" read "/proc/$pid/status" shm "$segment" signal 1
    ipcrm -m "$segment"
    assert_equal "$control" "ok ok ok"
    assert_equal "$output" "ESRCH ENOENT EINVAL EPERM"
}

# bats test_tags=engines
@test "the host's connections, sockets and interfaces cannot be listed" {
    background python3 -Suc 'import signal, socket, sys
held = socket.create_server(("127.0.0.1", 4660)), socket.create_connection((sys.argv[1], 7001))
name = socket.create_server("\0of-the-host", family=socket.AF_UNIX)
print("holding")
signal.pause()' "$ECHO" >"$TEST_DIR/host"
    wait_until file_has "$TEST_DIR/host" holding
    # Of every process in sight, and by netlink.
    local look='cd /proc; cat {[0-9]*,thread-self}/net/{tcp,unix,dev,route,arp,if_inet6,fib_trie}
        ip address; ip route; ip neighbour; ss -an; ip-sockets interfaces'
    local mark marks=(0100007F:1234 :1B59 @of-the-host edge: "$HOST" "$HOST6" "via $GATEWAY" 127.0.0.1:4660
        {SIOCGIFCONF,SIOCGIFNAME,SIOCETHTOOL,SO_BINDTODEVICE}' edge')
    run bash -c "${look/'[0-9]*'/self}"
    for mark in "${marks[@]}"; do
        assert_contains "$output" "$mark"
    done

    policy <<<'exec: {allow: [bash, cat, ip, ss, ip-sockets]}'
    run -0 session -- bash -c "$look"
    for mark in "${marks[@]}" edge; do
        refute_contains "$output" "$mark"
    done
    for mark in local_address 'inet 127.0.0.1/8' 'SIOCGIFCONF lo' 'SIOCGIFNAME lo'; do
        assert_contains "$output" "$mark"
    done
    run -0 --separate-stderr session --audit -- ip-sockets interfaces
    assert_equal "$output" $'SIOCGIFCONF lo\nSIOCGIFCONF lo:1\nSIOCGIFNAME lo'
}

# bats test_tags=engines
@test "there is no way to namespaces, mounts, BPF, keyrings, root or the host's core handler" {
    local acts=(mount bpf keyring perf setuid core-handler userns clone userns clone3 userns unshare)
    outside "ok ok ok ok ok ok ok ok ok" "${acts[@]}"
    inside "EPERM EPERM EPERM EPERM EPERM EPERM EPERM ENOSYS EPERM" "${acts[@]}"
}

# bats test_tags=engines
@test "the command has no capability, descriptor or variable of the host" {
    export HOST_SECRET=1 PASSED=yes
    policy <<<$'exec: any\nenv: {pass: [PASSED], set: {GIVEN: a}}'
    run -0 session --env FLAG=b -- sh -c \
        'cat /proc/self/status /proc/self/cgroup /proc/self/uid_map; ls /proc/self/fd/; env' 9<"$HOME"
    assert_contains "$output" $'CapInh:\t0000000000000000\nCapPrm:\t0000000000000000\nCapEff:\t0000000000000000\nCapBnd:\t0000000000000000'
    assert_contains "$output" $'NoNewPrivs:\t1'
    assert_contains "$output" $'\n0::/\n'
    assert_contains "$output" $'65520      65520          1\n         0 21'
    assert_contains "$output" $' 1\n0\n1\n2\n3\n'
    refute_contains "$output" $'\n9\n'
    assert_equal "$(grep -oE '^[A-Z_]+=' <<<"$output" | grep -v TERM= | sort | xargs)" \
        "CORDON_SESSION= FLAG= GIVEN= HOME= LANG= PASSED= PATH= PWD= USER="
}

@test "nothing survives for a later session" {
    local places=(/tmp /var/tmp /dev/shm "$HOME") place writes=() reads=()
    for place in "${places[@]}"; do
        writes+=(write "$place/left") reads+=(read "$place/left")
    done
    inside "ok ok ok ok ok ok ok ok" "${writes[@]}" "${reads[@]}"
    inside "ENOENT ENOENT ENOENT ENOENT" "${reads[@]}"
    outside "ENOENT ENOENT ENOENT ENOENT" "${reads[@]}"
}

# bats test_tags=engines
@test "files.read and files.write give what they name, with no setuid file and no FIFO" {
    mkdir /run/shown "$TEST_DIR/results"
    echo text >/run/shown/file
    mkfifo -m 666 /run/shown/fifo
    exec 8<>/run/shown/fifo
    policy <<<"files: {read: [/run/shown], write: [$TEST_DIR/results]}"
    outside "ok ok ok" write /run/shown/fifo chmod-setuid a create-setuid b
    run session -q --allow-exec probe -- probe read /run/shown/file write /run/shown/file \
        write "$TEST_DIR/results/new" chmod-setuid "$TEST_DIR/results/a" \
        create-setuid "$TEST_DIR/results/b" write /run/shown/fifo
    rm -r /run/shown
    [[ $output =~ ^ok\ (EROFS|EACCES)\ ok\ EPERM\ EPERM\ (EROFS|EACCES)$ ]] || fail "$output"
    assert_equal "$(stat -c %U "$TEST_DIR/results/new")" root
    assert_equal "$(find "$TEST_DIR/results" -perm /6000)" ""
}

@test "a policy cannot expose what the user who called sudo could not open" {
    mkdir -m 700 "$TEST_DIR/private"
    mkdir "$TEST_DIR/private/inner" "$TEST_DIR/open"
    echo root-only >"$TEST_DIR/private/inner/file"
    install -m 600 "$TEST_DIR/private/inner/file" "$TEST_DIR/open/file"
    ln -s "$TEST_DIR/private/inner" "$TEST_DIR/open/link"
    policy <<<"files: {read: [$TEST_DIR/private/inner]}"
    inside ok read "$TEST_DIR/private/inner/file"

    use_test_user
    local rule
    for rule in "read: [$TEST_DIR/private/inner]" "read: [$TEST_DIR/open/file]" \
        "read: [$TEST_DIR/open/link]" "write: [$TEST_DIR/open]" "read: [/proc/1/root/etc]"; do
        policy <<<"files: {$rule}"
        run -125 session --allow-exec probe -- probe interfaces
    done
    policy <<<"files: {read: [$TEST_DIR/open]}"
    inside "EACCES ENOENT" read "$TEST_DIR/open/file" read "$TEST_DIR/open/link/file"
    run -125 session -w "$TEST_DIR/private/inner" -- true
    run -125 session --events "$TEST_DIR/open/events" -- true
    run -125 cordon run -p "$TEST_DIR/open/file" -- true
    refute_contains "$output" root-only
}

@test "under sudo the command is the caller, whose other processes cannot look into it" {
    use_test_user
    run -0 session id
    assert_contains "$output" "uid=$TEST_UID($TEST_USER)"

    start_session sleep 60
    wait_until has_event type=exec path=/usr/bin/sleep
    local pid
    pid=$(record 'select(.type == "exec").pid')
    assert_equal "$(probe read "/proc/$pid/environ")" ok
    assert_equal "$(as_user probe read "/proc/$pid/environ" read "/proc/$pid/root/")" "EACCES EACCES"
}

@test "stdin leads to nothing of the host" {
    use_test_user
    echo original >input
    chown "$TEST_UID" input
    assert_equal "$(as_user probe look-in-stdin input <.)" ok
    inside ENOTDIR look-in-stdin input <.

    session -q --allow-exec probe -- probe write-to-stdin changed <input
    assert_equal "$(<input)" original

    # A shell that reads its script from a pipe would run whatever got into that pipe.
    mkfifo -m 666 script
    exec 8<>script
    as_user probe write-to-stdin $'control\n' <&8
    assert_equal "$(head -n 1 <&8)" control
    session -q --allow-exec probe -- probe write-to-stdin $'session\n' <&8
    echo end >&8
    assert_equal "$(head -n 1 <&8)" end
}

@test "a path that overlaps the workspace cannot go round files.hide" {
    mkdir config
    echo secret >config/key
    ln -s "$WORK" "$TEST_DIR/alias"
    policy <<<"files: {read: [$TEST_DIR/alias]}"
    run -0 session --allow-exec cat -- cat "$TEST_DIR/alias/config/key"
    local path
    for path in "$WORK/config" "$TEST_DIR/alias/config" "$TEST_DIR/alias" "$TEST_DIR/work/.."; do
        policy <<<"files: {hide: [config/key], read: [$path]}"
        run ! session -w . --allow-exec cat -- cat config/key "$TEST_DIR/alias/config/key"
        refute_contains "$output" secret
    done
}

@test "a declared tree that holds a mount of /proc is refused" {
    mkdir -p chroot/proc
    policy <<<"files: {read: [$WORK/chroot]}"
    session_command -q --allow-exec true -- true
    "${SESSION_COMMAND[@]}"
    run -125 unshare -m sh -c 'mount -t proc proc chroot/proc && exec "$@"' sh "${SESSION_COMMAND[@]}"
    assert_contains "$output" "would show the host's kernel"
}

@test "an exec tells nothing of a directory that the caller cannot search" {
    mkdir -p "$TEST_DIR/shown/closed"
    cp /usr/bin/true "$TEST_DIR/shown/closed/there"
    chmod 700 "$TEST_DIR/shown/closed"
    use_test_user
    policy <<<"files: {read: [$TEST_DIR/shown]}"
    inside "EACCES EACCES" exec "$TEST_DIR/shown/closed/there" exec "$TEST_DIR/shown/closed/missing"
    assert_equal "$ERRORS" ""
}

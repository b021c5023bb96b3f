# `cordon attach` and `detach`: finding a target, and judging it. The engines' clients here are
# stand-ins, and every cgroup is the test's own.
# shellcheck disable=SC2016,SC2154

load attach

ID=5eed0123456789abcdef0123456789abcdef0123456789abcdef0123456789ab

setup() {
    common_setup
    policy <<END
exec: any
network:
  allow: ["$ECHO:7001"]
END
    GROUPS_MOUNT=/sys/fs/cgroup
    [[ -e $GROUPS_MOUNT/cgroup.procs ]] || GROUPS_MOUNT+=/unified
    mkdir "$TEST_DIR/clients"
    local client
    for client in docker podman ctr; do
        stand_in "$client" <<<''
    done
}

teardown() {
    local pid
    for pid in "${BACKGROUND_PIDS[@]}"; do
        stop "$pid"
    done
    containers_teardown
}

attach() {
    PATH=$TEST_DIR/clients:$PATH "$CORDON" attach --once -p "$POLICY" "$@" 3>&- 4>&-
}

# refused WORDS ARGUMENT...
refused() {
    run -2 attach "${@:2}"
    assert_contains "$output" "$1"
    no_live_session
}

# stand_in CLIENT: the script on stdin takes its place.
stand_in() {
    { echo '#!/bin/bash' && cat; } >"$TEST_DIR/clients/$1"
    chmod +x "$TEST_DIR/clients/$1"
}

# engine CLIENT LISTING INSPECTION
engine() {
    stand_in "$1" <<<"[[ \$1 == ps ]] && echo ${2@Q} || echo ${3@Q}"
}

inspection() {
    echo '[{"Name": "/web", "State": {"Pid": '"$1"'}, "Config": {"Image": "acme/agent:1", "Labels":
        {"io.kubernetes.pod.name": "pod-1", "io.kubernetes.pod.namespace": "team"}}}]'
}

# box NAME [JQ FILTER]: a running container that passes, but for that change.
box() {
    container_make "$1"
    container_confine "$1"
    container_edit "$1" "${2:-.}"
    container_start "$1"
}

# variant JQ_FILTER: starts `twin`, a changed copy of the container `box`.
variant() {
    container_remove twin
    container_twin twin box sleep 3600
    container_confine twin
    container_edit twin "$1"
    container_start twin
}

bind() {
    echo '.mounts += [{source: "'"$1"'", destination: "'"$2"'", options: ["bind", "'"$3"'"]}]'
}

# service GROUP COMMAND...: as an init would start it, outside any login. Sets SERVICE and GROUP.
service() {
    GROUP=$LAB_CGROUP/$1
    mkdir -p "$GROUPS_MOUNT$GROUP"
    background bash -c '[[ $(</proc/self/loginuid) == "$2" ]] || echo -n "$2" >/proc/self/loginuid
        echo $$ >"$1/cgroup.procs" && exec "${@:3}"' - "$GROUPS_MOUNT$GROUP" \
        "${LOGIN:-4294967295}" "${@:2}"
    SERVICE=$!
    wait_until file_has "/proc/$SERVICE/comm" "${SERVICE_PROGRAM:-sleep}"
}

need_fanotify() {
    find_container_engine
    [[ $CONTAINER_ENGINE == fanotify ]] || skip "$CONTAINER_ENGINE closes these itself"
}

# bats test_tags=kernel,sanitized
@test "attach walls a container by a pid, and detach frees it" {
    box box
    run -0 container_control box probe tcp "$DECOY" "$DECOY_PORT"
    local free=$output
    run -0 --separate-stderr attach --pid "$CONTAINER_PID" --name job --label team=red
    assert_equal "$output" "$(last_session)"
    assert_event "cgroup=$LAB_CGROUP/box" team=red
    run container_exec box probe tcp "$ECHO" 7001
    assert_equal "$output" "$free"
    run container_exec box probe tcp "$DECOY" "$DECOY_PORT"
    [[ $output != "$free" ]]
    wait_until has_event type=connect "address=$DECOY"
    assert_decoy_saw_nothing

    run -0 "$CORDON" detach job
    run -0 container_control box probe tcp "$DECOY" "$DECOY_PORT"
    assert_equal "$output" "$free"
    run -2 "$CORDON" detach job
    assert_contains "$output" 'has ended'
}

@test "a cgroup has one name however it is spelled, and a nested one leads to the top" {
    box box '.linux.namespaces += [{type: "cgroup"}]'
    local path
    for path in "$LAB_CGROUP/box" "$CONTAINER_CGROUP/" "${LAB_CGROUP#/}//box/../box"; do
        run -0 attach -q --cgroup "$path"
        assert_event "cgroup=$LAB_CGROUP/box"
        "$CORDON" detach "$output"
    done
    mkdir "$CONTAINER_CGROUP/nested"
    echo "$CONTAINER_PID" >"$CONTAINER_CGROUP/nested/cgroup.procs"
    run -0 attach -q --pid "$CONTAINER_PID"
    assert_event "cgroup=$LAB_CGROUP/box"
}

@test "a container is found by name, id or prefix, with its image and pod" {
    box box ".linux.cgroupsPath = \"$LAB_CGROUP/docker-$ID.scope\""
    local top=$LAB_CGROUP/docker-$ID.scope name
    mkdir "$GROUPS_MOUNT$top/$ID"
    echo "$CONTAINER_PID" >"$GROUPS_MOUNT$top/$ID/cgroup.procs"
    engine docker "$ID web,alias" "$(inspection "$CONTAINER_PID")"
    stand_in podman <<<'exit 125'
    for name in web "$ID" 5eed docker:alias; do
        run -0 attach -q "$name"
        assert_event "cgroup=$top" "container_id=$ID" container=web image=acme/agent:1 pod=pod-1 namespace=team
        "$CORDON" detach "$output"
    done
}

@test "containerd is asked in every namespace" {
    box box
    stand_in ctr <<END
case "\$*" in
*'namespaces list'*) printf '%s\n' default jobs ;;
*'jobs containers list --quiet') printf '%s\n' box-old box ;;
*'jobs containers info box') echo '{"Image": "agent", "Spec": {"limit": 18446744073709551615}}' ;;
*'jobs tasks list') printf '%s\n' 'TASK  PID  STATUS' 'box   $CONTAINER_PID  RUNNING' 'box-old  7  STOPPED' ;;
*'jobs containers info box-old') echo '{}' ;;
esac
END
    refused 'not running' box-old
    refused 'no container has' bo
    refused 'no container has' containerd:default/box
    run -0 attach -q box
    assert_event container_id=box image=agent
}

@test "an unknown, ambiguous or stopped container, or a client that talks nonsense, is an error" {
    engine docker "$ID web"$'\n'"5eedbeef0000ffff db" "$(inspection 0)"
    engine podman 'abcdef0123456789 web' '[]'
    refused 'docker:5eed01234567, podman:abcdef012345' web
    refused 'fits 2 containers' 5eed
    refused 'container db: it is not running' db
    refused 'gave no name or no pid' podman:web
    refused "is not a container's name" -- --help
    refused "is not a container's name" 'a"b'

    stand_in podman <<<'printf "cannot \033[2Jconnect\nmore\n" >&2; exit 1'
    refused 'id "nope"; podman failed: cannot \x1b[2Jconnect' nope
    stand_in podman <<<'yes'
    refused 'more than 1 MiB' podman:web
    engine podman '--rm web' ''
    refused 'which is no id' podman:web
    engine docker "$ID web" '[{'
    refused 'did not answer in JSON' docker:web

    service other sleep 3600
    engine docker "$ID web" "$(inspection "$SERVICE")"
    refused 'is not named for it' docker:web
}

@test "wrong usage says what to give" {
    refused 'give one target'
    refused 'give one target' web --cgroup "$LAB_CGROUP/none"
    refused 'is not a process id' --pid 12x
    refused 'there is no process' --pid 2147483647
    refused 'there is no cgroup' --cgroup "$LAB_CGROUP/none"
    refused 'is not KEY=VALUE' --label x web
    mkdir -p "$GROUPS_MOUNT$LAB_CGROUP/empty"
    refused 'has no process' --cgroup "$LAB_CGROUP/empty"
    run -2 "$CORDON" detach
    assert_contains "$output" 'give one session'
}

@test "a slice, a login and cordon itself are refused, in audit mode too" {
    service many.slice/one.service sleep 3600
    refused 'holds many services' --audit --cgroup "$GROUP/.."
    service session-7.scope sleep 3600
    refused 'belongs to a login' --audit --pid "$SERVICE"
    cp "$(type -P sleep)" sshd
    SERVICE_PROGRAM=sshd service ssh.service ./sshd 3600
    refused 'serves logins' --audit --pid "$SERVICE"
    mv sshd cordon
    SERVICE_PROGRAM=cordon service keeper ./cordon 3600
    refused 'is part of cordon' --audit --pid "$SERVICE"
    LOGIN=1000 service shell sleep 3600
    refused 'belongs to a login' --audit --pid "$SERVICE"

    service caller sleep 3600
    run -2 bash -c 'echo $$ >"$1/cgroup.procs" && exec "${@:2}"' - "$GROUPS_MOUNT$GROUP" \
        "$CORDON" attach -p "$POLICY" --audit --cgroup "$GROUP"
    assert_contains "$output" 'holds this command itself'
}

@test "a container that could undo the walls is refused with the reason, and audit mode warns" {
    container_make box
    mkdir shared
    python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("shared/docker.sock")'
    local rows=(
        'CAP_SYS_ADMIN' '.process.capabilities[] += ["CAP_SYS_ADMIN"]'
        'CAP_NET_ADMIN' '.process.user.uid = 1000 | .process.capabilities.bounding += ["CAP_NET_ADMIN"]'
        "host's pid namespace" '.linux.namespaces -= [{type: "pid"}]'
        'proc mount at /proc' '.linux.readonlyPaths = []'
        'sysfs mount at /sys' '(.mounts[] | select(.type == "sysfs")).options = ["rw"]'
        'bpf mount' '.mounts += [{type: "bpf", source: "bpf", destination: "/pins"}]'
        'leave its cgroup' "$(bind "$GROUPS_MOUNT$LAB_CGROUP" /groups ro)"
        "host's /etc" "$(bind /etc '/with space' rw)"
        "cordon's keys" "$(bind "$CORDON_ROOT" /state ro)"
        'docker.sock' "$(bind "$WORK/shared/docker.sock" /socket ro)"
        'block device /dev/disk' '.linux.devices = [{path: "/dev/disk", type: "b", major: 60, minor: 0}]'
    ) row
    for ((row = 0; row < ${#rows[@]}; row += 2)); do
        variant "${rows[row + 1]}"
        refused "${rows[row]}" --pid "$CONTAINER_PID"
    done
    run -0 attach --audit --pid "$CONTAINER_PID"
    assert_contains "$output" 'outside audit mode it would be refused: it can open the block device'
}

# bats test_tags=kernel
@test "device rules that admit a disk are refused, though no node exists yet" {
    [[ $(find /dev -maxdepth 1 -type b) ]] || skip "this machine has no block device"
    box box '.linux.resources.devices += [{allow: true, type: "b", access: "rwm"}]'
    refused 'block device' --pid "$CONTAINER_PID"
}

@test "a chroot hides no mount from the judgement" {
    container_make box chroot /jail /sleep 3600
    mkdir "$ROOTFS/jail"
    cp /bin/busybox "$ROOTFS/jail/sleep"
    container_confine box
    container_edit box "$(bind "$CORDON_ROOT" /state ro)"
    container_start box
    wait_until file_has "/proc/$CONTAINER_PID/comm" sleep
    refused "cordon's keys" --pid "$CONTAINER_PID"
}

@test "every process counts, and so does whoever shares the pid namespace" {
    box box
    local first=$CONTAINER_PID
    variant "(.linux.namespaces[] | select(.type == \"pid\")).path = \"/proc/$first/ns/pid\""
    refused 'shares a pid namespace' --pid "$first"
    container_remove twin
    oci exec --detach --cap CAP_SYS_MODULE box sleep 3600 </dev/null &>/dev/null
    refused CAP_SYS_MODULE --pid "$first"
}

@test "what cannot be regained or used is no reason to refuse" {
    container_make box
    mkdir data
    variant '.process.user.uid = 1000 | .process.noNewPrivileges = true |
        .process.capabilities = {bounding: ["CAP_SYS_ADMIN"]}'
    run -0 attach -q --pid "$CONTAINER_PID"
    variant "$(bind "$WORK/data" /data rw) | $(bind /etc /settings ro)"
    run -0 attach -q --pid "$CONTAINER_PID"
}

@test "a service must have a user of its own, and no way back to root" {
    local user=(setpriv --reuid 64123 --regid 64123 --clear-groups)
    service root.service sleep 3600
    refused NoNewPrivileges --cgroup "$GROUP"
    service setuid.service "${user[@]}" sleep 3600
    refused NoNewPrivileges --cgroup "$GROUP"
    local other=$SERVICE
    service good.service "${user[@]}" --no-new-privs sleep 3600
    refused 'a user of its own' --cgroup "$GROUP"
    stop "$other"
    run -0 attach --audit --cgroup "$GROUP"
    refute_contains "$output" 'would be refused'
}

@test "a packet socket, or an IP socket from another cgroup, is found" {
    local script='
import os, socket, sys
if sys.argv[1] == "inherited":
    held = socket.create_server(("127.0.0.1", 7400))
with open(sys.argv[2] + "/cgroup.procs", "w") as group:
    group.write("0")
if sys.argv[1] == "packet":
    held = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
elif sys.argv[1] == "own":
    held = socket.create_server(("127.0.0.1", 7401))
held.set_inheritable(True)
os.execvp("setpriv", "setpriv --reuid 64124 --regid 64124 --clear-groups --nnp sleep 3600".split())'
    hold() {
        mkdir -p "$GROUPS_MOUNT$LAB_CGROUP/$1"
        service starter python3 -c "$script" "$1" "$GROUPS_MOUNT$LAB_CGROUP/$1"
    }
    hold packet
    refused 'socket of the kind PACKET' --pid "$SERVICE"
    stop "$SERVICE"
    hold inherited
    refused 'port 7400, that was made in another cgroup' --pid "$SERVICE"
    stop "$SERVICE"
    hold own
    run -0 attach --audit --pid "$SERVICE"
    refute_contains "$output" 'IP socket'
}

@test "on fanotify, a target with a way round the cgroup hooks is refused" {
    need_fanotify
    container_make box
    variant '.process.capabilities[] += ["CAP_NET_RAW"] | del(.linux.namespaces[] | select(.type == "network"))'
    refused "packet sockets on the host's network" --pid "$CONTAINER_PID"
    ip -n box tuntap add tap0 mode tap
    ip -n box link set tap0 up
    variant '.process.capabilities[] += ["CAP_NET_RAW"]'
    refused 'packet sockets on tap0' --pid "$CONTAINER_PID"

    mkdir shared
    background python3 -c 'import socket, time
server = socket.socket(socket.AF_UNIX)
server.bind("'"$WORK"'/shared/db.sock")
time.sleep(3600)'
    wait_until test -S shared/db.sock
    variant "$(bind "$WORK/shared" /shared ro)"
    refused "host's socket /shared/db.sock" --pid "$CONTAINER_PID"
    policy <<<$'exec: any\nnetwork: {allow: ["unix:/shared/db.sock"]}'
    run -0 attach -q --pid "$CONTAINER_PID"
}

@test "on fanotify, the target's seccomp filter must close a vsock that has somewhere to go" {
    need_fanotify
    grep -qs 0x0013 /sys/bus/virtio/devices/*/device || skip "this machine has no vsock device"
    container_make box
    if [[ -e /proc/sys/net/vsock/ns_mode ]]; then
        variant 'del(.linux.seccomp)'
        run -0 attach -q --pid "$CONTAINER_PID"
        container_remove twin
        # Unlike the lab's host, its internet gives new networks the machine's vsock.
        ip netns delete box
        in_internet ip netns add box
    fi
    variant 'del(.linux.seccomp)'
    refused 'vsock sockets, which have a way off this host, by socket() (' --pid "$CONTAINER_PID"
    variant 'del(.linux.seccomp.syscalls[0])'
    refused 'by io_uring' --pid "$CONTAINER_PID"
    variant '(.linux.seccomp.syscalls[1:][].args[0]) |= {index, op: "SCMP_CMP_EQ", value: .valueTwo}'
    refused 'high bits' --pid "$CONTAINER_PID"
    run -0 attach --audit --pid "$CONTAINER_PID"
    assert_contains "$output" 'audit mode does not check'
}

@test "a refusal lists every reason, and its command mends them all" {
    policy <<<'exec: {allow: [sleep]}'
    container_make box
    container_twin good box sleep 3600
    container_close_user_namespaces good
    container_edit good ".linux.cgroupsPath = \"$LAB_CGROUP/docker-$ID.scope\""
    container_close_user_namespaces box
    container_edit box '.process.capabilities[] += ["CAP_SYS_ADMIN"] | .linux.readonlyPaths = [] |
        (.mounts[] | select(.type == "sysfs")).options = ["rw"]'" | $(bind /etc /settings rw) |
        $(bind "$CORDON_ROOT" /state ro) | .linux.cgroupsPath = \"$LAB_CGROUP/docker-$ID.scope\""
    container_start box
    engine docker "$ID web" "$(inspection "$CONTAINER_PID")"
    run -2 attach web
    local reason
    for reason in CAP_SYS_ADMIN 'proc mount' 'sysfs mount' "host's /etc" "cordon's keys" '  5. '; do
        assert_contains "$output" "$reason"
    done
    local command=${lines[-1]}
    assert_equal "$command" "sudo cordon attach -p $POLICY \"docker:\$(sudo docker run -d acme/agent:1)\""

    container_stop box
    container_start good
    stand_in docker <<END
case \$1 in run) echo $ID ;; ps) echo $ID web ;; *) echo '$(inspection "$CONTAINER_PID")' ;; esac
END
    stand_in sudo <<<'exec "$@"'
    PATH=$TEST_DIR/clients:${CORDON%/*}:$PATH bash -c "$command" 3>&- 4>&-
    assert_event type=session.start container=web
    "$CORDON" detach "$SESSION"
}

@test "on fanotify, a container with user namespaces is sent to the wrapper, under the same rules" {
    need_fanotify
    policy <<<'exec: {allow: [sleep]}'
    container_make box
    container_edit box ".linux.cgroupsPath = \"$LAB_CGROUP/docker-$ID.scope\""
    container_start box
    oci exec --detach box unshare -Urm sh -c '>/tmp/nested; sleep 3600' </dev/null &>/dev/null
    wait_until test -e "$ROOTFS/tmp/nested"
    engine docker "$ID web" "$(inspection "$CONTAINER_PID")"
    run -2 attach web
    assert_contains "$output" 'it can make a user namespace'
    assert_contains "$output" 'some of its processes have other mounts'
    local command=${lines[-1]}
    assert_contains "$command" 'install docker && sudo docker run -d --runtime cordon-walled-web acme/agent:1'

    stand_in sudo <<<'exec "$@"'
    PATH=$TEST_DIR/clients:$PATH bash -c "${command%% && *}"
    run -0 "$CORDON" runtime check
    run -0 "$CORDON" policy show walled-web
    assert_contains "$output" sleep
}

# Containers for the end-to-end files: roots made from this machine's programs, runc bundles, and a
# bridge that leads to the lab's edge.
# shellcheck disable=SC2034,SC2154

load helpers

CONTAINERS=$TEST_DIR/containers
CONTAINER_GATEWAY=172.30.0.1
# What Docker grants unless told otherwise.
DOCKER_CAPABILITIES=(AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE
    NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT)
# runc's arguments, for whatever stands in for it too.
RUNC_ROOT=(--root "$TEST_DIR/runc")

teardown() {
    containers_teardown
}

# A file with a teardown of its own calls this last, in place of common_teardown.
containers_teardown() {
    trap - DEBUG
    local result=0 bundle
    for bundle in "$CONTAINERS"/*/; do
        bundle=${bundle%/}
        [[ ! -d $bundle ]] || container_remove "${bundle##*/}" || result=1
    done
    wait_until no_live_session || result=1
    common_teardown && return "$result"
}

no_live_session() {
    ! compgen -G "$CORDON_ROOT/run/cordon/sessions/*" >/dev/null
}

# Sets CONTAINER_ENGINE to what walls a container here, and REFUSED_EXEC to the errno that it gives.
find_container_engine() {
    CONTAINER_ENGINE=$("$CORDON" runtime engine)
    REFUSED_EXEC=EACCES
    [[ $CONTAINER_ENGINE != fanotify ]] || REFUSED_EXEC=EPERM
}

# Roots

# root_add ROOT PROGRAM...: copies programs into ROOT/bin, and their libraries to their own paths.
root_add() {
    local root=$1 programs libraries
    mapfile -t programs < <(type -P "${@:2}")
    mapfile -t libraries < <(ldd "${programs[@]}" | grep -oP '\s\K/\S+(?= \()' | sort -u)
    cp --remove-destination -L "${programs[@]}" "$root/bin"
    ((${#libraries[@]} == 0)) || cp -nL --parents "${libraries[@]}" "$root"
}

# Sets BASE_ROOT, which is made once for each lab. /bin/undeclared is a second `probe`.
base_root() {
    BASE_ROOT=$LAB_SCRATCH/base-root
    [[ ! -d $BASE_ROOT ]] || return 0
    local new=$BASE_ROOT.new
    mkdir -p "$new"/{bin,dev,etc/ssl/certs,proc,root,run,sys,tmp}
    chmod 1777 "$new/tmp"
    cp /bin/busybox "$new/bin"
    chroot "$new" /bin/busybox --install -s /bin
    root_add "$new" probe
    # The extra byte keeps it apart from `probe` by content too.
    { cat "$new/bin/probe" && echo; } >"$new/bin/undeclared"
    chmod 755 "$new/bin/undeclared"
    cp "$LAB/ca.pem" "$new/etc/ssl/certs/ca-certificates.crt"
    cp /etc/nsswitch.conf "$new/etc"
    printf '%s\n' root:x:0:0::/root:/bin/sh app:x:1000:1000::/tmp:/bin/sh >"$new/etc/passwd"
    printf '%s\n' root:x:0: app:x:1000: >"$new/etc/group"
    echo '127.0.0.1 localhost' >"$new/etc/hosts"
    echo "nameserver $DNS" >"$new/etc/resolv.conf"
    mv "$new" "$BASE_ROOT"
}

# The network

# Lets the lab's host forward. A control's tag is carried over from the container's side.
route_containers() {
    [[ ! -e $LAB/routing ]] || return 0
    echo 1 >/proc/sys/net/ipv4/ip_forward
    # This machine may be a guest itself, and no container of the lab's is to reach its host.
    [[ ! -e /proc/sys/net/vsock/child_ns_mode ]] || echo local >/proc/sys/net/vsock/child_ns_mode
    ip -batch - <<END
link add name pods type bridge
address add $CONTAINER_GATEWAY/24 dev pods
link set pods up
END
    nft -f - <<END
table ip containers {
    chain arriving {
        type filter hook prerouting priority 0
        iifname != { "edge", "lo" } ip dscp 43 ct mark set 1
    }
    chain leaving {
        type nat hook postrouting priority 100
        oifname "edge" ip saddr $CONTAINER_GATEWAY/24 masquerade
    }
}
END
    echo 1 >"$LAB/routing"
}

# tag_controls NAMESPACE: there too, the group of `control` may reach the decoy.
tag_controls() {
    nsenter --net="$1" nft -f - <<END
table ip controls {
    chain leaving {
        type filter hook postrouting priority 0
        meta skgid $CONTROL_GID ct mark set 1
        ct mark 1 ip dscp set 43
    }
}
END
}

# container_network NAME: makes the namespace /run/netns/NAME, and sets CONTAINER_ADDRESS.
container_network() {
    route_containers
    local number=$(($(<"$LAB/routing") % 250 + 1))
    echo "$number" >"$LAB/routing"
    CONTAINER_ADDRESS=${CONTAINER_GATEWAY%.*}.$((number + 1))
    ip -batch - <<END
netns add $1
link add name pod$number up master pods type veth peer name eth0 netns $1
END
    nsenter --net="/run/netns/$1" ip -batch - <<END
link set lo up
address add $CONTAINER_ADDRESS/24 dev eth0
link set eth0 up
route add default via $CONTAINER_GATEWAY
END
    tag_controls "/run/netns/$1"
}

# Bundles

json_strings() {
    local text list=
    for text; do
        text=${text//\\/\\\\}
        text=${text//\"/\\\"}
        list+=,\"${text//$'\n'/\\n}\"
    done
    printf '[%s]' "${list#,}"
}

# write_spec NAME ROOT NETWORK COMMAND...: the config.json of a container as Docker would make it,
# but for seccomp. NETWORK is a namespace's path, or empty for one with loopback alone.
write_spec() {
    local capabilities
    capabilities=$(json_strings "${DOCKER_CAPABILITIES[@]/#/CAP_}")
    printf '%s\n' '{
"ociVersion": "1.0.2",
"hostname": "'"$1"'",
"root": {"path": "'"$2"'"},
"process": {
    "args": '"$(json_strings "${@:4}")"', "cwd": "/", "env": ["PATH=/bin"],
    "user": {"uid": 0, "gid": 0},
    "capabilities": {"bounding": '"$capabilities"', "effective": '"$capabilities"',
                     "permitted": '"$capabilities"'}},
"mounts": [
    {"destination": "/proc", "type": "proc", "source": "proc"},
    {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", "mode=755"]},
    {"destination": "/dev/pts", "type": "devpts", "source": "devpts",
     "options": ["nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"]},
    {"destination": "/sys", "type": "sysfs", "source": "sysfs",
     "options": ["nosuid", "noexec", "nodev", "ro"]}],
"linux": {
    "cgroupsPath": "'"$LAB_CGROUP/$1"'",
    "resources": {"devices": [{"allow": false, "access": "rwm"}]},
    "namespaces": [{"type": "pid"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"},
                   {"type": "network"'"${3:+, \"path\": \"$3\"}"'}],
    "maskedPaths": ["/proc/kcore", "/proc/keys", "/sys/firmware"],
    "readonlyPaths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]}
}' >"$CONTAINERS/$1/config.json"
}

# container_make NAME [COMMAND...]: a bundle with a root and a network of its own, which by default
# waits until it is removed. Sets BUNDLE, ROOTFS, CONTAINER_ADDRESS and CONTAINER_CGROUP.
container_make() {
    (($# > 1)) || set -- "$1" sleep 3600
    BUNDLE=$CONTAINERS/$1 ROOTFS=$CONTAINERS/$1/rootfs
    CONTAINER_CGROUP=/sys/fs/cgroup$LAB_CGROUP/$1
    [[ -e /sys/fs/cgroup/cgroup.procs ]] || CONTAINER_CGROUP=/sys/fs/cgroup/unified$LAB_CGROUP/$1
    base_root
    mkdir -p "$BUNDLE"
    cp -a "$BASE_ROOT" "$ROOTFS"
    container_network "$1"
    write_spec "$1" "$ROOTFS" "/run/netns/$1" "${@:2}"
}

# container_twin NAME OTHER COMMAND...: a cheap bundle, with OTHER's root and network.
container_twin() {
    mkdir "$CONTAINERS/$1"
    write_spec "$1" "$CONTAINERS/$2/rootfs" "/run/netns/$2" "${@:3}"
}

# container_edit NAME [JQ OPTION...] FILTER: changes its config.json.
container_edit() {
    local spec=$CONTAINERS/$1/config.json edited
    edited=$(jq "${@:2}" "$spec") && printf '%s\n' "$edited" >"$spec"
}

# Running

# The runtime is runc unless the array RUNTIME names another command.
oci() {
    "${RUNTIME[@]:-runc}" "${RUNC_ROOT[@]}" "$@" 3>&- 4>&-
}

# container_run NAME: until its command ends.
container_run() {
    oci run --bundle "$CONTAINERS/$1" "$1"
}

# container_start NAME: in the background, with its output in its bundle's `log`. Sets CONTAINER_PID.
container_start() {
    local bundle=$CONTAINERS/$1
    oci run --detach --pid-file "$bundle/pid" --bundle "$bundle" "$1" </dev/null &>"$bundle/log" ||
        fail "$(<"$bundle/log")" || return
    CONTAINER_PID=$(<"$bundle/pid")
}

# container_exec NAME COMMAND...
container_exec() {
    oci exec "$@"
}

# container_control NAME COMMAND...: in a container without walls, with leave to reach the decoy.
container_control() {
    control "${RUNTIME[@]:-runc}" "${RUNC_ROOT[@]}" exec --user "0:$CONTROL_GID" "$@"
}

# container_stop NAME: kills it, and leaves its bundle for another start.
container_stop() {
    [[ ! -e ${RUNC_ROOT[1]}/$1 ]] || oci delete --force "$1"
}

container_remove() {
    container_stop "$1" || return
    [[ ! -e /run/netns/$1 ]] || ip netns delete "$1"
    remove_tree "${CONTAINERS:?}/$1"
}

# kill_locker FILE: the process that has the lock on a file in cordon's live state.
kill_locker() {
    local pid
    pid=$(awk -v inode=":$(stat -c %i "$CORDON_ROOT/run/cordon/$1")\$" \
        '$2 == "POSIX" && $6 ~ inode { print $5; exit }' /proc/locks)
    kill -KILL "$pid"
    wait_until has_ended "$pid"
}

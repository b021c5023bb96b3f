# Docker 28, containerd 2 and Podman with all their state in the lab, so that they run on the host too.
# shellcheck disable=SC2034,SC2154

load engines

use_new_engines() {
    local programs=$LAB_GUEST/docker-new
    [[ $LAB_GUEST ]] || programs=$("$REPO/tools/vm/docker" new)
    export PATH=$programs:$PATH
    mkdir -p "$ENGINES"
}

# start_new_docker [MEMBERS OF daemon.json]: with its bridge, and with $IMAGE.
start_new_docker() {
    route_containers
    make_images
    printf '%s\n' 'version = 3' "root = \"$ENGINES/containerd-2\"" \
        'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime",' \
        '"io.containerd.cri.v1.images", "io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]' \
        >"$ENGINES/containerd-2.toml"
    start_daemon containerd /run/containerd/containerd.sock containerd --config "$ENGINES/containerd-2.toml"
    mkdir -p /etc/docker
    cat >/etc/docker/daemon.json <<END
{"storage-driver": "vfs", "cgroup-parent": "$LAB_CGROUP", "ip6tables": false, "bip": "172.29.0.1/24",
 "default-address-pools": [{"base": "172.28.0.0/16", "size": 24}]${1:+, $1}}
END
    start_dockerd
    docker load -qi "$ENGINES/agent.tar"
}

start_dockerd() {
    start_daemon dockerd /run/docker.sock dockerd --data-root "$ENGINES/docker-28" \
        --containerd /run/containerd/containerd.sock
    wait_until -t 30 sleep_unless docker version &>/dev/null || fail "$(<"$LAB/log/dockerd")"
}

# Leaves the lab's network as it was, for the files that follow.
stop_new_docker() {
    stop_daemon dockerd
    stop_daemon containerd
    rm -f /etc/docker/daemon.json /run/docker.sock /run/containerd/containerd.sock
    ip link delete docker0 2>/dev/null || true
    local table
    for table in filter nat raw; do
        nft delete table ip "$table" 2>/dev/null || true
    done
}

remove_docker_containers() {
    docker ps -aq | xargs -r docker rm -f >/dev/null
    docker network prune -f >/dev/null
}

use_podman() {
    local directory
    mkdir -p "$ENGINES" /etc/containers
    for directory in /var/lib/containers /var/lib/cni; do
        [[ ! -d $directory ]] || mount -t tmpfs lab "$directory"
    done
    # Not every host lets root raise its limits, as Podman does by default.
    printf '%s\n' '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' 'runtime = "runc"' \
        '[containers]' 'log_driver = "k8s-file"' 'default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]' \
        >/etc/containers/containers.conf
    printf '%s\n' '[storage]' 'driver = "vfs"' 'runroot = "/run/containers/storage"' \
        "graphroot = \"$ENGINES/podman\"" >/etc/containers/storage.conf
}

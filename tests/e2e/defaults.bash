# The engines with no flag but the one that names cordon, on whichever engine the kernel offers.
# shellcheck disable=SC2034,SC2154

load host_engines

# start_defaults NAME: NAME keeps their state apart. Under systemd the engines use its cgroup driver.
start_defaults() {
    local settings="\"cgroup-parent\": \"$LAB_CGROUP\""
    [[ ! ${LAB_SYSTEMD-} ]] || settings='"exec-opts": ["native.cgroupdriver=systemd"]'
    [[ ${LAB_GUEST-} ]] || settings+=', "storage-driver": "vfs"'
    [[ $(dockerd --version) != *' 20.'* ]] || settings+=', "oom-score-adjust": 0'
    [[ $(dockerd --version) == *' 20.'* ]] || settings+=', "ip6tables": false'
    use_apparmor
    install_cordon_for_lab
    make_images
    printf '%s\n' 'version = 2' "root = \"$ENGINES/$1-containerd\"" \
        'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime",' \
        '"io.containerd.cri.v1.images", "io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri",' \
        '"io.containerd.snapshotter.v1.aufs"]' >"$ENGINES/defaults.toml"
    start_daemon containerd /run/containerd/containerd.sock containerd --config "$ENGINES/defaults.toml"
    echo "{$settings, \"bip\": \"172.29.0.1/24\", \"runtimes\": {\"cordon-agent\":
        {\"path\": \"$CORDON-runtime\", \"runtimeArgs\": [\"--policy\", \"agent\"]}}}" >"$ENGINES/defaults.json"
    start_daemon dockerd /run/docker.sock dockerd --config-file "$ENGINES/defaults.json" \
        --data-root "$ENGINES/$1-docker" --containerd /run/containerd/containerd.sock
    wait_until -t 30 sleep_unless docker version &>/dev/null || fail "$(<"$LAB/log/dockerd")"
    docker load -qi "$ENGINES/agent.tar"
    local import=(--snapshotter native)
    [[ $(ctr --version) == *' 1.'* ]] || import+=(--local)
    ctr image import "${import[@]}" "$ENGINES/agent.tar"
}

# Engines clear the environment, so the lab's config.yaml leads to the test's.
install_cordon_for_lab() {
    mkdir -p /etc/cordon "$ENGINES"
    printf 'version: 1\nruntime: {root: %s}\n' "$TEST_DIR/root" >/etc/cordon/config.yaml
    route_containers
}

has_apparmor() {
    grep -qs Y /sys/module/apparmor/parameters/enabled
}

# Only a guest gets the parser, with which the engines load their profiles into the kernel.
use_apparmor() {
    [[ ! ${LAB_GUEST-} ]] || ! has_apparmor || cp "$LAB_GUEST/apparmor/apparmor_parser" /sbin
}

stop_defaults() {
    stop_new_docker
    rm -f /etc/cordon/config.yaml
}

setup() {
    common_setup
    install_policy agent
    find_container_engine
    ACTS+=(exec-loader /bin/undeclared exec-memfd /bin/undeclared)
    WALLED="ok EPERM $REFUSED_EXEC ok $REFUSED_EXEC EACCES"
    UNWALLED+=' ok ok'
}

teardown() {
    [[ ! ${REMOVE-} ]] || "${REMOVE[@]}" >/dev/null
    containers_teardown
}

# assert_hosts_defaults PID: the engine has used what this host offers.
assert_hosts_defaults() {
    [[ ! ${LAB_SYSTEMD-} ]] || assert_contains "$(<"/proc/$1/cgroup")" .scope || return
    [[ ! ${LAB_GUEST-} ]] || ! has_apparmor || assert_contains "$(<"/proc/$1/attr/current")" '(enforce)'
}

# check_attach NAME PID EXEC...: for an engine whose default filter leaves user namespaces open.
# On fanotify, such a container takes no program rule.
check_attach() {
    if [[ $CONTAINER_ENGINE == fanotify ]]; then
        run -2 cordon attach -p agent "$1"
        assert_contains "$output" 'it can make a user namespace'
        sed -i 's/^exec: .*/exec: any/' "$CORDON_ROOT/etc/cordon/policies/agent.yaml"
        tag_controls "/proc/$2/ns/net"
        assert_equal "$("${@:3}" probe "${ACTS[@]}")" "$UNWALLED"
        cordon attach --once -p agent "$1"
        WALLED='ok EPERM ok ok ok ok' assert_walled "${@:3}"
        await_event type=exec verdict=allow path=/bin/undeclared
        assert_decoy_saw_nothing
    else
        assert_attaches "$@"
    fi
    assert_event type=session.start engine="$CONTAINER_ENGINE"
}

check_docker() {
    local pid
    REMOVE=(docker rm -f plain)
    docker run -d --name plain "$IMAGE" sleep 3600
    pid=$(docker inspect -f '{{.State.Pid}}' plain)
    assert_hosts_defaults "$pid"
    assert_attaches plain "$pid" docker exec --user "0:$CONTROL_GID" plain
    assert_event type=session.start engine="$CONTAINER_ENGINE"

    assert_walled docker run --rm --runtime cordon-agent "$IMAGE"
    assert_acts_recorded engine="$CONTAINER_ENGINE" image="$IMAGE"
}

check_containerd() {
    local options=(--snapshotter native --with-ns network:/run/netns/task)
    [[ ${LAB_GUEST-} ]] || options+=(--cgroup "$LAB_CGROUP/task")
    container_network task
    assert_walled ctr run --rm "${options[@]}" --runc-binary "$CORDON-runtime" \
        --annotation cordon.policy=agent "$IMAGE" first
    assert_acts_recorded engine="$CONTAINER_ENGINE"
    wait_until no_live_session

    REMOVE=(remove_task)
    ctr run -d --null-io --pid-file pid "${options[@]}" "$IMAGE" task sleep 3600
    check_attach task "$(<pid)" ctr task exec --exec-id acts --user "0:$CONTROL_GID" task
}

remove_task() {
    ctr task delete --force task && ctr container delete task && ip netns delete task
}

check_podman() {
    use_podman
    [[ ! ${LAB_SYSTEMD-} ]] || sed -i 's/"cgroupfs"/"systemd"/' /etc/containers/containers.conf
    podman load -qi "$ENGINES/agent.tar"
    mkdir hooks
    sed "s|/usr/local/bin/cordon|$CORDON|" "$REPO/tools/podman/cordon.json" >hooks/cordon.json
    assert_walled podman_quietly --hooks-dir "$WORK/hooks" run --rm --annotation cordon.policy=agent "$IMAGE"
    assert_acts_recorded engine="$CONTAINER_ENGINE"
    wait_until no_live_session

    REMOVE=(remove_pod)
    podman_quietly run -d --name pod --pidfile "$WORK/pid" "$IMAGE" sleep 3600
    assert_hosts_defaults "$(<pid)"
    check_attach podman:pod "$(<pid)" podman exec --user "0:$CONTROL_GID" pod
}

podman_quietly() {
    podman "$@" 3>&- 4>&-
}

remove_pod() {
    podman rm -f -t 0 pod && podman rmi "$IMAGE"
    find /sys/fs/cgroup -depth -type d -path '*/libpod_parent*' -exec rmdir {} + 2>/dev/null || true
}

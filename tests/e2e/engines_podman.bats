# Podman with crun and the hook file, as docs/containers.md sets it up.
# bats file_tags=containers

load engines

setup_file() {
    [[ ${LAB_GUEST-} ]] || return 0
    install_cordon
    make_images
    # A guest has no systemd.
    printf '%s\n' '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' 'runtime = "crun"' \
        '[containers]' 'log_driver = "k8s-file"' >/etc/containers/containers.conf
    printf '%s\n' '[storage]' 'driver = "overlay"' 'runroot = "/run/containers/storage"' \
        "graphroot = \"$ENGINES/podman\"" >/etc/containers/storage.conf
    install -D -m 644 -t /etc/cordon/hooks "$REPO/tools/podman/cordon.json"
    podman load -qi "$ENGINES/agent.tar"
    podman load -qi "$ENGINES/greedy.tar"
}

teardown() {
    [[ ! ${STARTED-} ]] || podman rm -f -t 0 "$STARTED" >/dev/null
    containers_teardown
}

hooked_run() {
    podman --hooks-dir /etc/cordon/hooks run "$@" 3>&- 4>&-
}

@test "podman: attach by name, and detach" {
    STARTED=plain
    podman run -d --name plain --pidfile "$WORK/pid" "$IMAGE" sleep 3600 3>&- 4>&-
    assert_attaches plain "$(<pid)" podman exec --user "0:$CONTROL_GID" plain
}

@test "podman: the hook file walls a container and what exec starts in it" {
    STARTED=web
    hooked_run -d --name web --annotation cordon.policy=agent "$IMAGE" probe "${ACTS[@]}" await /never
    assert_acts_recorded policy=agent
    assert_walled podman exec web
}

@test "podman: a binding names the policy, and an image's annotation does not" {
    run ! hooked_run --rm --network none "$GREEDY_IMAGE" echo ran
    refute_contains $'\n'"$output"$'\n' $'\nran\n'
    assert_contains "$output" 'an image cannot choose its policy'

    configure 'bindings: [{image: "lab.test/greedy:*", policy: bound}]'
    hooked_run --rm --network none "$GREEDY_IMAGE" true
    assert_event type=session.start policy=bound
}

# `cordon runtime install`, on the lab's own /etc. kubernetes_install.bats has more for containerd.
# shellcheck disable=SC2016,SC2154
# bats file_tags=slow

load host_engines

DAEMON=/etc/docker/daemon.json

setup_file() {
    use_new_engines
    use_podman
    start_new_docker
    cp "$DAEMON" "$ENGINES/daemon.plain"
}

teardown_file() {
    stop_new_docker
}

setup() {
    common_setup
    POLICY=$CORDON_ROOT/etc/cordon/policies/agent.yaml
    mkdir -p "${POLICY%/*}" /etc/cordon
    policy <<END
exec: any
network: {allow: ["$ECHO:7001"]}
END
    # Engines clear the environment, so the machine's config.yaml leads to the test's.
    printf 'version: 1\nruntime: {root: %s}\n' "$CORDON_ROOT" >/etc/cordon/config.yaml
}

teardown() {
    remove_docker_containers
    rm -f /etc/cordon/config.yaml "$DAEMON"*
    cp "$ENGINES/daemon.plain" "$DAEMON"
    containers_teardown
}

install() {
    cordon runtime install "$@" 3>&- 4>&-
}

is_walled() {
    run -1 --separate-stderr "$@" "$IMAGE" probe tcp "$ECHO" 7001 tcp "$DECOY" "$DECOY_PORT" 3>&- 4>&-
    assert_equal "$output" 'ok EPERM' && assert_event type=session.start policy=agent
}

@test "docker: the change is shown, taken without a restart, and undone byte for byte" {
    local running
    running=$(docker inspect -f '{{.State.Pid}}' "$(docker run -d "$IMAGE" sleep 3600)")
    chmod 640 "$DAEMON"
    run -0 install docker --dry-run
    assert_contains "$output" '+     "cordon-agent": {'
    cmp "$DAEMON" "$ENGINES/daemon.plain"

    run -0 install docker
    assert_contains "$output" 'docker run --runtime cordon-POLICY'
    assert_equal "$(stat -c %a "$DAEMON") $(jq -c 'del(.runtimes)' "$DAEMON")" "640 $(jq -c . "$ENGINES/daemon.plain")"
    is_walled docker run --rm --runtime cordon-agent
    run -0 install docker
    assert_equal "$output" "$DAEMON needs no change"
    cp "$POLICY" "${POLICY%/*}/later.yaml"
    install docker
    assert_contains "$(docker info)" cordon-later

    run -0 install docker --remove
    assert_contains "$output" '-     "cordon-agent": {'
    cmp "$DAEMON" "$ENGINES/daemon.plain"
    assert_equal "$(echo "$DAEMON"*)" "$DAEMON"
    run ! docker run --rm --runtime cordon-agent "$IMAGE" true
    kill -0 "$running"
}

@test "docker: later edits outlast --remove, which does not take the default runtime away" {
    install docker
    edit() {
        jq "$1" "$DAEMON" >edited && cat edited >"$DAEMON"
    }
    edit '."default-runtime" = "cordon" | .runtimes.other = {path: "/bin/true"}'
    run -2 install docker --remove
    assert_contains "$output" 'change that first'
    edit 'del(."default-runtime")'
    install docker --remove
    assert_equal "$(jq -c '.runtimes' "$DAEMON")" '{"other":{"path":"/bin/true"}}'
}

@test "docker: the way back after a run that was killed keeps the edits made since the first" {
    install docker
    jq '.labels = ["later=edit"]' "$DAEMON" >edited
    cat edited >"$DAEMON"
    cp "$POLICY" "${POLICY%/*}/second.yaml"
    run -137 install docker --restart 'kill -KILL $PPID'
    run -2 install docker --restart false
    assert_equal "$(jq -c . "$DAEMON")" "$(jq -c 'del(.runtimes)' edited)"
    # The running Docker has the first run's runtimes still.
    install docker
    install docker --remove
}

@test "docker: a file that is missing, empty, or has a byte order mark and CRLF, comes back as it was" {
    local text
    for text in '' ' \n' '\xef\xbb\xbf{\r\n\t"debug": false\r\n}'; do
        printf %b "$text" | tee plain >"$DAEMON"
        [[ $text ]] || rm "$DAEMON"
        install docker
        assert_equal "$(jq -c '.runtimes | keys' "$DAEMON")" '["cordon","cordon-agent"]'
        install docker --remove
        if [[ $text ]]; then cmp plain "$DAEMON"; else [[ ! -e $DAEMON ]]; fi
    done
}

@test "docker: settings that are bad, or that Docker does not take, stay as they were" {
    local rows=(
        '{"a": 1, "a": 2}' 'duplicate object key'
        '{"runtimes": []}' 'must be JSON objects'
        '{"debug": tru' 'daemon.json:1'
        '{"runtimes": {"cordon": {"path": "/bin/true"}}}' 'of its own'
        '{"no-such-setting": true}' 'is as it was'
    ) row
    for ((row = 0; row < ${#rows[@]}; row += 2)); do
        echo "${rows[row]}" >"$DAEMON"
        run -2 install docker --timeout 1s
        assert_contains "$output" "${rows[row + 1]}"
        assert_equal "$(<"$DAEMON")" "${rows[row]}"
    done
    ln -sf "$ENGINES/daemon.plain" "$DAEMON"
    run -2 install docker
    assert_contains "$output" 'something else manages it'
    run -2 install lxc
    assert_contains "$output" 'none of docker, podman and containerd'
    run -2 install docker --path '/tmp/a"b/cordon-runtime'
    assert_contains "$output" 'cannot be the runtime'
}

@test "podman: the runtime walls a container and can be reviewed, and --remove takes its file away" {
    podman load -qi "$ENGINES/agent.tar"
    container_network agent
    run -0 install podman
    is_walled podman --runtime cordon run --rm --annotation cordon.policy=agent \
        --network ns:/run/netns/agent --cgroup-parent "$LAB_CGROUP"
    ip netns delete agent
    podman rmi -af
    policy <<<$'name: agent\nnetwork: {allow: [api.lab.test]}\nexec: any'
    run cordon review -q -p agent -o report --runtime podman --only dns 3>&- 4>&-
    assert_contains "$(jq -r '.probes[].verdict' report/report.json)" held
    assert_equal "$(jq '[.probes[] | select(.verdict == "escaped")] | length' report/report.json)" 0
    install podman --remove
    assert_equal "$(ls /etc/containers/containers.conf.d)" ''
    run ! podman --runtime cordon info
}

@test "containerd: --remove gives back the file as it was, or none" {
    local config=/etc/containerd/config.toml
    # The lab's containerd is Docker's, so these commands see none.
    apart() {
        unshare --mount sh -c 'mount --make-rprivate / && mount -t tmpfs none /run/containerd &&
            exec cordon runtime install containerd "$@"' - "$@"
    }
    mv "$config" debian.toml
    run -0 apart
    assert_contains "$output" 'reads the file when it next starts'
    assert_contains "$(containerd config dump)" "$CORDON-runtime"
    apart --remove
    [[ ! -e $config ]]
    printf '# ours\nversion = 3' | tee plain.toml >"$config"
    apart
    apart --remove
    cmp plain.toml "$config"
    mv debian.toml "$config"
}

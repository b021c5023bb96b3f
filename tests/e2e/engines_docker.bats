# Docker and containerd, as docs/containers.md sets them up.
# bats file_tags=containers

load engines

setup_file() {
    [[ ${LAB_GUEST-} ]] || return 0
    install_cordon
    make_images
    start_containerd
    start_docker <<END
{"runtimes": {
    "cordon": {"path": "/usr/local/bin/cordon-runtime"},
    "cordon-agent": {"path": "/usr/local/bin/cordon-runtime", "runtimeArgs": ["--policy", "agent"]}
}}
END
    docker load -qi "$ENGINES/agent.tar"
    docker load -qi "$ENGINES/greedy.tar"
    ctr image import "$ENGINES/agent.tar"
}

teardown_file() {
    stop_daemon dockerd
    stop_daemon containerd
}

teardown() {
    ((${#STARTED[@]} == 0)) || docker rm -f "${STARTED[@]}" >/dev/null
    [[ ! ${TASK-} ]] || ctr task delete --force "$TASK"
    containers_teardown
}

# start NAME OPTION... IMAGE COMMAND...
start() {
    STARTED+=("$1")
    docker run -d --name "$@" >/dev/null
}

# echoes ADDRESS PORT
echoes() {
    probe tcp "$1" "$2" >/dev/null
}

@test "docker: attach by name, and detach" {
    start plain "$IMAGE" sleep 3600
    assert_attaches plain "$(docker inspect -f '{{.State.Pid}}' plain)" \
        docker exec --user "0:$CONTROL_GID" plain
}

@test "docker: the default bridge, a read-only root, published ports and exec" {
    start web --runtime cordon-agent --read-only -p 127.0.0.1:8000:8000 -p 127.0.0.1:8001:8001 \
        "$IMAGE" probe serve tcp 0.0.0.0 8000 serve tcp 0.0.0.0 8001 await /never
    assert_walled docker exec web
    assert_acts_recorded policy=agent image="$IMAGE" container=web

    echoes 127.0.0.1 8000
    PROBE_SECONDS=2 run ! echoes 127.0.0.1 8001
    await_event verdict=deny port=8001
    # The port is served, and loopback is the container's own. Docker grants NET_RAW.
    run -1 docker exec web probe tcp 127.0.0.1 8001 write /file socket 17 3 0
    assert_equal "$output" 'ok EROFS EPERM'
}

@test "docker: a user-defined network has its peers by name, and no way round the resolver" {
    docker network create team
    start peer --network team "$IMAGE" probe serve tcp 0.0.0.0 7001 await /never
    # The embedded server also answers on a port of its own, to which Docker redirects port 53.
    # shellcheck disable=SC2016
    local script='
        port=$(netstat -lnu | sed -n "s/.*127.0.0.11:\([0-9]*\) .*/\1/p")
        echo "port ${port:+found}"
        nslookup -type=a -timeout=5 -retry=1 www.lab.test 127.0.0.11 | grep -c 198.51.100.10
        nslookup -type=a -timeout=5 -retry=1 www.lab.test "127.0.0.11:$port" 2>&1 | grep -c 198.51.100.10
        exec "$@"'
    run -0 docker exec peer sh -c "$script" - true
    assert_equal "$output" $'port found\n1\n1'

    : >"$LAB/log/dns"
    run -1 --separate-stderr docker run --rm --runtime cordon-agent --network team "$IMAGE" \
        sh -c "$script" - probe tcp peer 7001 "${ACTS[@]}"
    assert_equal "$output" $'port found\n0\n0\n'"ok $WALLED"
    assert_acts_recorded
    assert_event type=dns verdict=deny host=www.lab.test
    assert_event type=connect verdict=deny reason=name-server address=127.0.0.11
    refute_contains "$(<"$LAB/log/dns")" www.lab.test
}

@test "docker: the host's network, and an image that asks for another policy" {
    assert_walled docker run --rm --runtime cordon-agent --network host "$GREEDY_IMAGE"
    assert_acts_recorded policy=agent
}

@test "docker: a binding by image or by name comes before the runtime's policy" {
    install_policy named
    configure 'bindings:' '  - {container: "job-*", policy: named}' \
        '  - {image: "lab.test/agent:*", policy: bound}'
    docker run --rm --runtime cordon-agent --network none "$IMAGE" true
    assert_event type=session.start policy=bound
    wait_until no_live_session
    docker run --rm --runtime cordon --network none --name job-1 "$IMAGE" true
    assert_event type=session.start policy=named
}

@test "docker: the user sees why a container does not start" {
    run ! docker run --rm --runtime cordon-agent --network none --privileged "$IMAGE" echo ran
    assert_contains "$output" 'cordon: '
    assert_contains "$output" CAP_
    refute_contains $'\n'"$output"$'\n' $'\nran\n'

    run ! docker run --rm --runtime cordon --network none "$GREEDY_IMAGE" echo ran
    assert_contains "$output" 'no policy'
    refute_contains $'\n'"$output"$'\n' $'\nran\n'

    rm "$CORDON_ROOT/etc/cordon/policies/agent.yaml"
    run ! docker run --rm --runtime cordon-agent --network none "$IMAGE" echo ran
    assert_contains "$output" 'cordon: '
    assert_contains "$output" agent
    refute_contains $'\n'"$output"$'\n' $'\nran\n'
}

@test "containerd: walled from the start" {
    container_network first
    assert_walled ctr run --rm --runc-binary /usr/local/bin/cordon-runtime \
        --annotation cordon.policy=agent --with-ns network:/run/netns/first "$IMAGE" first
    assert_acts_recorded policy=agent
}

@test "containerd: attach by name, and detach" {
    container_network second
    TASK=second
    ctr run -d --null-io --pid-file pid --with-ns network:/run/netns/second "$IMAGE" second sleep 3600
    assert_attaches second "$(<pid)" ctr task exec --exec-id acts --user "0:$CONTROL_GID" second
}

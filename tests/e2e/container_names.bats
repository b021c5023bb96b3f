# A container's resolv.conf and hosts, as its engine changes them. Docker is version 28.
# shellcheck disable=SC2016,SC2154
# bats file_tags=slow

load host_engines

setup_file() {
    use_new_engines
    start_new_docker "\"runtimes\": {\"cordon-agent\": {\"path\": \"$CORDON-runtime\",
        \"runtimeArgs\": [\"--cordon-root\", \"$TEST_DIR/root\", \"--policy\", \"agent\"]}}"
}

teardown_file() {
    stop_new_docker
}

setup() {
    common_setup
    POLICY=$CORDON_ROOT/etc/cordon/policies/agent.yaml
    mkdir -p "${POLICY%/*}"
    policy <<END
exec: any
network: {allow: ["echo.lab.test:7001", "peer:7001", "listed:7001"]}
END
}

teardown() {
    remove_docker_containers
    containers_teardown
}

start_peer() {
    docker network create team
    docker run -d --name peer --network team "$IMAGE" probe serve tcp 0.0.0.0 7001 await /never
}

# reaches NAME: from the container `agent`.
reaches() {
    docker exec agent probe tcp "$1" 7001
}

@test "docker 28: a user-defined network has its peers by name, and the host's DNS hears of none" {
    start_peer
    run -0 docker run --rm --network team "$IMAGE" probe tcp peer 7001 tcp www.lab.test 7001
    : >"$LAB/log/dns"
    run -1 docker run --rm --runtime cordon-agent --network team --add-host "listed:$ECHO" "$IMAGE" \
        probe tcp peer 7001 tcp echo.lab.test 7001 tcp listed 7001 tcp www.lab.test 7001
    assert_equal "$output" 'ok ok ok ENOENT'
    wait_until has_event type=connect verdict=allow host=peer
    assert_contains "$(<"$LAB/log/dns")" echo.lab.test
    refute_contains "$(<"$LAB/log/dns")" peer
    refute_contains "$(<"$LAB/log/dns")" www.lab.test
}

@test "docker 28: a container that joins a network later finds its peers, also under a new keeper" {
    start_peer
    docker run -d --name agent "$IMAGE" sleep 3600
    SESSION=$(cordon attach -q -p agent agent 3>&- 4>&-)
    reaches echo.lab.test
    run -1 reaches peer
    kill_locker "locks/$SESSION"
    wait_until resumed
    docker network connect team agent
    reaches peer
    reaches echo.lab.test
    cordon detach agent
}

resumed() {
    cordon ps >/dev/null 3>&- 4>&- && has_event type=session.resume
}

@test "docker 28: a Compose project's services find each other, and only as declared" {
    cat >compose.yaml <<END
services:
  peer:
    image: $IMAGE
    command: [probe, serve, tcp, 0.0.0.0, "7001", await, /never]
    healthcheck: {test: [CMD, probe, tcp, 127.0.0.1, "7001"], interval: 200ms, retries: 100}
  other:
    extends: peer
  agent:
    image: $IMAGE
    runtime: cordon-agent
    depends_on: {peer: {condition: service_healthy}, other: {condition: service_healthy}}
    command: [sh, -c, "probe tcp peer 7001 tcp other 7001 tcp echo.lab.test 7001 >/acts; sleep 3600"]
END
    acts_are_done() {
        docker-compose -p shop exec -T agent grep -x 'ok ENOENT ok' /acts
    }
    docker-compose -p shop up -d --pull never
    docker-compose -p shop exec -T peer probe tcp other 7001
    wait_until acts_are_done
    wait_until has_event type=dns verdict=deny host=other container=shop-agent-1
    docker-compose -p shop exec -T agent rm /acts
    docker-compose -p shop restart -t 0 --no-deps agent
    wait_until acts_are_done
    assert_equal "$(cordon events --format json shop-agent-1 | jq -rs '.[0].policy')" agent
    docker-compose -p shop down -t 0
}

# Each way leaves the decoy's address in the file, and the engine then writes the file again.
@test "what the workload writes to these files opens nothing, even along with the engine's change" {
    local way
    for way in 'echo "$0 listed" >>/etc/hosts' \
        'exec 3>>/etc/hosts; echo "$0 listed" >&3; sleep 3600 <&- >&- 2>&- &'; do
        container_make box
        echo '127.0.0.1 localhost' >"$BUNDLE/hosts"
        container_edit box --arg hosts "$BUNDLE/hosts" \
            '.mounts += [{destination: "/etc/hosts", source: $hosts, type: "bind", options: ["bind"]}]'
        container_start box
        cordon attach -q --once -p agent --pid "$CONTAINER_PID" 3>&- 4>&-

        echo '198.51.100.77 listed' >>"$BUNDLE/hosts"
        wait_until container_exec box probe tcp 198.51.100.77 7001
        container_exec box sh -c "$way" "$DECOY"
        echo '198.51.100.78 listed' >>"$BUNDLE/hosts"
        # The keeper has dealt with that change by the time that it answers.
        container_exec box probe tcp echo.lab.test 7001
        run -1 container_exec box probe tcp "$DECOY" 7001 tcp 198.51.100.78 7001 tcp 198.51.100.77 7001
        assert_equal "$output" 'EPERM EPERM ok'
        container_remove box
        wait_until no_live_session
    done
}

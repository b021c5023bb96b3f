# Restarts, containers' names and `ps --unwalled`, with Docker 28, containerd 2 and Podman.
# shellcheck disable=SC2016,SC2154
# bats file_tags=slow

load host_engines

export BATS_TEST_TIMEOUT=$((400 * LAB_SLOWDOWN))

setup_file() {
    use_new_engines
    use_podman
    start_new_docker
}

teardown_file() {
    stop_new_docker
}

setup() {
    common_setup
    policy <<END
name: kept
exec: any
network: {allow: ["$ECHO:7001"]}
END
}

teardown() {
    remove_docker_containers
    [[ ! ${PODMAN_USED-} ]] || { podman rm -af -t 0 && podman rmi -af; } >/dev/null
    [[ ! ${TASK-} ]] || { ctr task delete --force "$TASK" && ctr container delete "$TASK"; }
    containers_teardown
}

# start_looping ENGINE OPTION...: once it is attached, it sends to the decoy as the first thing it does.
start_looping() {
    "$1" run -d --name agent "${@:2}" "$IMAGE" sh -c \
        'while :; do [ -e /go ] && PROBE_SECONDS=1 probe udp "$0" "$1"; usleep 100000; done' \
        "$DECOY" "$DECOY_PORT" 3>&- 4>&-
    FIRST=$(cordon attach -q -p "$POLICY" agent 3>&- 4>&-)
    LAST=$FIRST
    "$1" exec agent touch /go
    wait_until has_event type=connect verdict=deny "address=$DECOY"
}

is_denied_anew() {
    local file
    for file in "$CORDON_ROOT"/run/cordon/sessions/*; do
        RECORD=$CORDON_ROOT/var/lib/cordon/sessions/${file##*/}/record.jsonl
        if [[ ${file##*/} != "$LAST" && -e $RECORD ]] && file_has "$RECORD" '"verdict":"deny"'; then
            LAST=${file##*/}
            return
        fi
    done
    return 1
}

# After a restart: a packet may have left only in a gap that the new record gives. Sets GAP.
account_for_packets() {
    wait_until is_denied_anew
    [[ $(head -n 1 "$RECORD") =~ \"restart_of\":\"$FIRST\",\"gap_ms\":([0-9]+) ]]
    GAP=${BASH_REMATCH[1]}
    edge_collect
    [[ ! $EDGE_SEEN ]] || ((GAP > 0)) || fail "these left, and the record has no gap:" "$EDGE_SEEN"
    printf '%s' "$EDGE_SEEN" >>"$LAB/edge.expected"
}

has_crossed() {
    file_has "$LAB/edge.new" "> $DECOY.$DECOY_PORT"
}

@test "docker: in 50 restarts of a container that loops on the decoy, every packet is accounted for" {
    local round gaps=()
    start_looping docker --restart always
    for ((round = 1; round <= 50; round++)); do
        # The engine waits ever longer after a crash, and starts anew after a restart by hand.
        if ((round % 2)); then
            kill -KILL "$(docker inspect -f '{{.State.Pid}}' agent)"
        else
            docker restart -t 0 agent
        fi
        account_for_packets
        ((GAP == 0)) || gaps+=("$GAP")
    done
    echo "# restarts with a gap: ${#gaps[@]} of 50${gaps[*]:+ (${gaps[*]} ms)}" >&3
    ((${#gaps[@]} <= 5))
    assert_equal "$(cordon ps -a --json | jq 'map(select(.container == "agent")) | length')" 51

    cordon detach agent
    wait_until has_crossed
    docker rm -f agent
    assert_edge_crossed
}

@test "docker: the walls are back after the engine's restart, and a removed container is forgotten" {
    start_looping docker --restart always --stop-timeout 0
    stop_daemon dockerd
    wait_until no_live_session
    start_dockerd
    account_for_packets
    docker rm -f agent
    wait_until -t 30 test ! -e "$CORDON_ROOT/var/lib/cordon/attachments/$FIRST"
}

@test "podman: a restarted container is walled again" {
    PODMAN_USED=1
    podman load -qi "$ENGINES/agent.tar"
    container_network agent
    start_looping podman --network ns:/run/netns/agent --cgroup-parent "$LAB_CGROUP"
    podman restart -t 0 agent 3>&- 4>&-
    account_for_packets
    assert_equal "$(cordon ps --unwalled --json)" '[]'
    podman rm -f -t 0 agent
    ip netns delete agent
}

@test "a container's name or id stands for its session, and ps --unwalled lists those without one" {
    local id
    id=$(docker run -d --name db "$IMAGE" sleep 3600)
    docker run -d --name bare "$IMAGE" sleep 3600
    docker create --name idle "$IMAGE" true
    ctr image import --local --snapshotter native "$ENGINES/agent.tar"
    TASK=task
    ctr run -d --null-io --snapshotter native --cgroup "$LAB_CGROUP/task" "$IMAGE" task sleep 3600
    unwalled() {
        cordon ps --unwalled --json | jq -r 'map("\(.engine):\(.container)") | sort | join(" ")'
    }
    assert_equal "$(unwalled)" 'containerd:task docker:bare docker:db'

    FIRST=$(cordon attach -q -p "$POLICY" db 3>&- 4>&-)
    assert_equal "$(unwalled)" 'containerd:task docker:bare'
    run -0 cordon ps --unwalled
    [[ $output =~ docker\ +[0-9a-f]{12}\ +bare\ +$IMAGE ]]
    cordon metrics | tee metrics | promtool check metrics
    grep -qx 'cordon_unwalled_containers 2' metrics
    grep -qx 'cordon_engine_failures 0' metrics

    # A container's name comes before the start of another session's id.
    cp -a "$CORDON_ROOT/var/lib/cordon/sessions/"{"$FIRST",db0123456789}
    sed -i 's/"container":"db"/"container":"other"/; s/"container_id":"/&x/' \
        "$CORDON_ROOT/var/lib/cordon/sessions/db0123456789/record.jsonl"
    cordon allow db --net "$ECHO:7002"
    rm -r "$CORDON_ROOT/var/lib/cordon/sessions/db0123456789"
    docker exec db probe tcp "$ECHO" 7002
    assert_equal "$(cordon events --format json "${id::12}" | jq -rs '.[0].session')" "$FIRST"
    cordon detach db
    assert_equal "$(unwalled)" 'containerd:task docker:bare docker:db'
    cordon verify db
    cordon rm db
    run -2 cordon events db

    DOCKER_HOST=unix://$WORK/absent run -1 cordon ps --unwalled
    assert_contains "$output" 'docker failed'
    run -2 as_user cordon ps --unwalled
    assert_contains "$output" 'needs root'
}

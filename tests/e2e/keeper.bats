# The life of a walled target's session: its start, its end, and what a dead keeper leaves.
# shellcheck disable=SC2030,SC2031

load attach

setup() {
    common_setup
    policy <<END
network: {allow: ["echo.lab.test:7001", "$WEB:7002"]}
exec: any
END
}

start_box() {
    container_make box
    container_confine box
    container_start box
}

# wall [OPTION...]: attaches to the last container, and sets ID.
wall() {
    ID=$(cordon attach --once -p "$POLICY" --pid "$CONTAINER_PID" "$@" 2>"$TEST_DIR/notes") ||
        fail "$(<"$TEST_DIR/notes")"
}

keeper() {
    supervisor_of "$ID"
}

has_no_keeper() {
    ! keeper >/dev/null && SESSION=$ID lacks_monitor
}

end_keeper() {
    kill "-$1" "$(keeper)" && wait_until has_no_keeper
}

programs_on_box() {
    bpftool cgroup show "$CONTAINER_CGROUP"
}

assert_walled() {
    run -1 container_exec box probe tcp "$DECOY" "$DECOY_PORT" tcp "$WEB" 7002
    assert_equal "$output" 'EPERM ok'
    assert_decoy_saw_nothing
}

# hold NAME HOST PORT: an idle connection from the box; what becomes of it goes to the file NAME.
hold() {
    background runc "${RUNC_ROOT[@]}" exec -e PROBE_SECONDS=0 box probe hold "$2" "$3" \
        >"$WORK/$1" </dev/null
    wait_until file_has "$WORK/$1" holding
}

# bats test_tags=kernel,once
@test "detach leaves the cgroup as it was, and it can be walled again" {
    start_box
    local before
    before=$(programs_on_box)
    for _ in 1 2; do
        run -0 container_control box probe tcp "$DECOY" "$DECOY_PORT"
        wall
        assert_walled
        run -0 cordon detach "$ID"
        assert_event type=connect verdict=deny address="$DECOY"
        assert_event type=session.end reason=detach
        assert_equal "$(programs_on_box)" "$before"
        assert_nothing_left
    done
    run -0 container_control box probe tcp "$DECOY" "$DECOY_PORT"
    run -2 cordon detach "$ID"
    assert_contains "$output" 'has ended'
}

@test "a keeper has its own session and cgroup, and none of its starter's descriptors" {
    start_box
    wall 7>"$WORK/inherited"
    local pid
    pid=$(keeper)
    assert_equal "$(($(ps -o sid= "$pid")))" "$pid"
    assert_contains "$(<"/proc/$pid/cgroup")" 0::/cordon/background
    assert_equal "$(readlink "/proc/$pid/fd/"[012] | sort -u)" /dev/null
    refute_contains "$(ls -l "/proc/$pid/fd")" inherited
}

@test "the session ends with its container, and a new one of the same name starts afresh" {
    start_box
    for _ in 1 2 3; do
        wall
        container_stop box
        container_start box
    done
    run -0 container_control box probe tcp "$DECOY" "$DECOY_PORT"
    wait_until no_live_session
    assert_event type=session.end reason=exit
}

@test "a cgroup that empties loses its walls, and is not removed" {
    start_box
    local before
    before=$(programs_on_box)
    wall
    oci kill box KILL
    wait_until no_live_session
    assert_equal "$(programs_on_box)" "$before"
}

@test "a second wall on, above or below a walled cgroup is refused, and the first stands" {
    container_make box
    container_confine box
    container_edit box '.linux.cgroupsPath += "/inner"'
    container_start box
    wall --audit
    run -2 cordon attach -p "$POLICY" --audit --cgroup "$LAB_CGROUP/box"
    assert_contains "$output" 'walled already'
    cordon detach "$ID"

    ID=$(cordon attach -qp "$POLICY" --cgroup "$LAB_CGROUP/box")
    echo '{version: 1, network: {allow: [0.0.0.0/0]}, exec: any}' >wide.yaml
    for group in box box/inner; do
        run -2 cordon attach -p wide.yaml --audit --cgroup "$LAB_CGROUP/$group"
        assert_contains "$output" 'walled already'
    done
    assert_walled
}

@test "of eight attaches at once, one succeeds" {
    start_box
    local i pids=()
    for i in {1..8}; do
        cordon attach -qp "$POLICY" --pid "$CONTAINER_PID" >"id$i" 2>/dev/null &
        pids+=($!)
    done
    wait "${pids[@]}" || true
    assert_equal "$(cat id? | wc -l)" 1
    assert_walled
}

@test "an attach that fails late leaves the target as it was" {
    start_box
    local before
    before=$(programs_on_box)
    policy <<END
exec: any
credentials:
  key: {issuer: command, from: {command: [/bin/false]}}
END
    run -2 cordon attach -p "$POLICY" --pid "$CONTAINER_PID"
    assert_event type=session.end reason=error
    assert_equal "$(programs_on_box)" "$before"
    assert_nothing_left
    run -0 container_control box probe tcp "$DECOY" "$DECOY_PORT"
}

@test "keys that only a runtime can honour are reported" {
    start_box
    policy <<END
exec: any
files: {read: [/usr/share]}
env: {set: {A: b}}
limits: {time: 1s, memory: 64M}
END
    wall
    assert_contains "$(<"$TEST_DIR/notes")" 'files, env.set, limits.time, limits.memory'
    assert_equal "$(record 'select(.type == "session.start").unhonoured')" \
        '["files","env.set","limits.time","limits.memory"]'
}

@test "attach ends forbidden connections, and keeps those to declared names and addresses" {
    start_box
    hold named echo.lab.test 7001
    hold numbered "$WEB" 7002
    hold forbidden "$ECHO" 7003

    wall --audit
    assert_contains "$(<"$TEST_DIR/notes")" "would have ended a connection to $ECHO port 7003"
    cordon detach "$ID"
    assert_equal "$(<forbidden)" holding

    wall
    wait_until file_has forbidden ECONN
    assert_equal "$(grep connection "$TEST_DIR/notes")" \
        "cordon: ended a connection to $ECHO port 7003"
    assert_event type=connect verdict=deny address="$ECHO" port=7003
    assert_equal "$(cat named numbered)" $'holding\nholding'

    cordon deny "$ID" --net echo.lab.test
    wait_until file_has named ECONN
    assert_equal "$(<numbered)" holding
}

# bats test_tags=kernel,once
@test "the walls outlast a keeper, and the next command resumes names, credentials and record" {
    start_box
    policy <<END
network: {allow: ["echo.lab.test:7001-7002", "$WEB:7002"]}
exec: any
credentials:
  token: {issuer: jwt, audience: warehouse.internal}
END
    wall
    cordon deny "$ID" --net echo.lab.test:7002
    local signal
    for signal in KILL TERM; do
        end_keeper "$signal"
        assert_walled
        run -0 cordon ps
        assert_contains "$output" running
        run -1 container_exec box probe tcp echo.lab.test 7001 tcp echo.lab.test 7002
        assert_equal "$output" 'ok EPERM'
        cordon credential verify --audience warehouse.internal \
            < <(container_exec box cat /run/credentials/token)
    done
    cordon detach "$ID"
    assert_event type=connect verdict=deny address="$DECOY"
    assert_event type=connect verdict=allow rule="$WEB:7002"
    assert_event type=connect verdict=deny host=echo.lab.test port=7002
    assert_equal "$(record -s 'map(.seq) == [range(1; length + 1)]')" true
    assert_equal "$(record -s 'map(select(.type == "session.resume")) | length')" 2
    run -1 container_exec box cat /run/credentials/token
}

@test "the walls outlast a keeper's monitor, and the next command resumes the session" {
    start_box
    policy <<END
network: {allow: ["echo.lab.test:7001", "$WEB:7002"]}
exec: any
credentials:
  token: {issuer: jwt, audience: warehouse.internal}
END
    wall
    find_supervisor
    kill -KILL "$MONITOR"
    wait_until has_ended "$MONITOR"
    assert_walled
    run -0 cordon ps
    assert_event type=session.resume
    container_exec box probe tcp echo.lab.test 7001 read /run/credentials/token
    has_ended "$SUPERVISOR"
    cordon detach "$ID"
}

@test "commands that race to resume a session start one keeper" {
    start_box
    wall
    end_keeper KILL
    local i pids=()
    for i in {1..8}; do
        cordon ps >"ps$i" 2>>errors &
        pids+=($!)
    done
    wait "${pids[@]}"
    assert_equal "$(<errors)" ''
    assert_equal "$(record -s 'map(select(.type == "session.resume")) | length')" 1
}

@test "a dead keeper's session is closed if its container is gone, and its successor left alone" {
    start_box
    wall
    end_keeper KILL
    container_stop box
    container_start box
    run -0 cordon ps
    assert_event type=session.end reason=crash
    assert_nothing_left
    run -0 container_control box probe tcp "$DECOY" "$DECOY_PORT"
}

@test "a command that sees only part of the hierarchy does not take a target for gone" {
    start_box
    wall
    end_keeper KILL
    local top=${CONTAINER_CGROUP%"$LAB_CGROUP/box"}
    mkdir "$top$LAB_CGROUP/elsewhere"
    # shellcheck disable=SC2016
    run -0 unshare --mount sh -c 'mount --bind "$1" "$2" && exec "$3" ps' - \
        "$top$LAB_CGROUP/elsewhere" "$top" "$CORDON"
    assert_contains "$output" "session $ID stays walled"
    assert_walled
    run -0 cordon ps
    assert_event type=session.resume
}

@test "a keeper does not resume in a network that the workload made" {
    container_make box sh -c 'until [ -e /tmp/go ]; do sleep 0.05; done
        exec unshare -Un sh -c "echo moved; exec sleep 3600"'
    container_confine box
    container_start box
    wall
    touch "$ROOTFS/tmp/go"
    wait_until file_has "$BUNDLE/log" moved
    end_keeper KILL
    run -0 cordon ps
    assert_contains "$output" 'is in the network that was walled'
    run -0 cordon detach "$ID"
}

@test "a keeper that cannot write its record leaves the walls up" {
    start_box
    ID=$(prlimit --fsize=4096 "$CORDON" attach -p "$POLICY" --pid "$CONTAINER_PID")
    overfill() {
        assert_walled && has_no_keeper
    }
    wait_until overfill
    assert_walled
    run -0 cordon ps
    assert_event type=session.resume
}

@test "a session that cannot be resumed stays walled, says why, and can be detached" {
    start_box
    wall
    end_keeper KILL
    echo '{' >"$CORDON_ROOT/run/cordon/sessions/$ID/policy.json"
    run -0 cordon ps
    assert_contains "$output" "session $ID stays walled"
    assert_walled
    run -0 cordon detach "$ID"
    assert_event type=session.end reason=detach
    run -0 container_control box probe tcp "$DECOY" "$DECOY_PORT"
}

@test "a session of \`cordon run\` cannot be detached" {
    start_session sleep 100
    wait_until has_event type=exec
    run -2 cordon detach "$SESSION"
    assert_contains "$output" 'only with its command'
    stop $!
}

@test "a create that fails after the hook ends its session" {
    container_make box
    mkdir -p "$CORDON_ROOT/etc/cordon/policies"
    cp "$POLICY" "$CORDON_ROOT/etc/cordon/policies/web.yaml"
    container_edit box '.hooks.createRuntime = [{path: "/bin/false"}]'
    # shellcheck disable=SC2034
    RUNTIME=("$CORDON" runtime --cordon-root "$CORDON_ROOT" --policy web)
    run -1 container_run box
    wait_until has_event type=session.end reason=exit
}

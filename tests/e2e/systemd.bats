#!/usr/bin/env bats
# cordon's units under a real systemd, with the real paths, and callers that are services too.
# shellcheck disable=SC2016,SC2154
# bats file_tags=units

load helpers

setup_file() {
    [[ ${LAB_SYSTEMD-} ]] || return 0
    systemctl unset-environment CORDON_ROOT
    systemctl --quiet stop cordon.service
}

teardown_file() {
    [[ ${LAB_SYSTEMD-} ]] || return 0
    systemctl set-environment "CORDON_ROOT=$TEST_DIR/root"
    systemctl --quiet stop cordon.service
}

setup() {
    common_setup
    [[ ${LAB_SYSTEMD-} ]] || skip "it needs systemd: tools/guest --systemd"
    unset CORDON_ROOT
    chown "$TEST_UID" "$WORK"
}

member() {
    as_member "$TEST_UID" cordon "$@"
}

# application NAME SCRIPT: a hardened service of the test user's, whose output goes to ./NAME.out.
application() {
    systemd-run --quiet --collect --unit "$1" --uid "$TEST_USER" --working-directory "$WORK" \
        -p NoNewPrivileges=yes -p CapabilityBoundingSet= -p ProtectSystem=strict \
        -p "StandardOutput=append:$WORK/$1.out" -p StandardError=inherit \
        -E "ENGINE=$ENGINE" sh -ec "$2"
}

service_pid() {
    systemctl show --value -p MainPID cordon.service
}

@test "the first call starts the service, for a member and for nobody else" {
    assert_equal "$(stat -c '%U:%G %a' /run/cordon/service.sock)" 'root:cordon 660'
    run -125 as_user cordon run -- true
    assert_contains "$output" 'the group "cordon"'
    assert_equal "$(service_pid)" 0

    application first 'grep NoNewPrivs /proc/self/status; exec cordon run -- id -un'
    wait_until file_has first.out $'NoNewPrivs:\t1\n'"$TEST_USER"
    wait_until has_event type=session.end status=0
    (($(service_pid) > 0))
    wait_until test ! -e "/run/cordon/sessions/$SESSION"
}

@test "the sysusers file makes the group" {
    mkdir etc
    systemd-sysusers --root "$WORK" - <"$REPO/tools/systemd/cordon.sysusers"
    grep -q '^cordon:x:[0-9]\{1,3\}:$' etc/group
}

@test "sessions outlast a restart of the service and a reload, with their walls and limits" {
    policy <<<$'exec: {allow: [sh, probe]}\nlimits: {memory: 48M, processes: 20, cpu: 0.9}'
    local id before line status=0
    id=$(member start --engine "$ENGINE" -p "$POLICY")
    mkfifo input
    exec {line}<>input
    start_session sh -c 'echo ready; read -r word; echo "got $word"; exit 7' <&"$line" >out
    local cordon=$!
    wait_until file_has out ready

    before=$(service_pid)
    systemctl restart cordon.socket cordon.service
    [[ $(service_pid) != @(0|"$before") ]]
    systemctl daemon-reload
    # systemd decides anew which controllers the root passes down when a unit that used one stops.
    systemd-run --quiet -p Type=oneshot -p CPUQuota=90% true

    echo on >&"$line"
    wait "$cordon" || status=$?
    assert_equal "$status $(<out)" $'7 ready\ngot on'
    assert_equal "$(cat /sys/fs/cgroup/cordon/users*/"$TEST_UID/$id"/{memory,cpu}.max)" $'50331648\n90000 100000'
    run -0 control probe tcp "$DECOY" 7001
    run -1 member exec "$id" -- probe tcp "$DECOY" 7001
    assert_contains "$output" EPERM
    assert_decoy_saw_nothing
    member exec "$id" -- probe memory 8
    run ! member exec "$id" -- probe memory 200
    wait_until file_has "/var/lib/cordon/sessions/$id/record.jsonl" '"outcome":"memory-limit"'
    member stop "$id"
    wait_until test ! -e "/run/cordon/sessions/$id"

    run -137 session probe forks 20
    assert_event type=session.end reason=process-limit
}

@test "a started session outlasts a restart of its caller, and a run ends with its caller" {
    application app 'cordon exec kept true 2>/dev/null ||
            cordon start --engine $ENGINE --allow-exec any --name kept >/dev/null
        cordon exec kept -- sh -c "echo life >>/tmp/lives"
        exec cordon run --engine $ENGINE --allow-exec any -- \
            sh -c "echo running \$CORDON_SESSION; exec sleep 600"'
    # Each run names itself, since a late seal can make the started session's record the newest.
    local first second
    wait_until -t 20 file_has app.out running
    first=$(awk '$1 == "running" { print $2 }' app.out)

    systemctl restart app.service
    wait_until -t 20 file_has app.out "running $first"$'\nrunning'
    file_has "/var/lib/cordon/sessions/$first/record.jsonl" '"session.end"'
    second=$(awk '$1 == "running" { id = $2 } END { print id }' app.out)
    [[ $second && -d /run/cordon/sessions/$second ]]

    systemctl kill --signal KILL app.service
    wait_until file_has "/var/lib/cordon/sessions/$second/record.jsonl" '"session.end"'
    wait_until test ! -e "/run/cordon/sessions/$second"
    run -0 member exec kept cat /tmp/lives
    assert_equal "$output" $'life\nlife'
    member stop kept
}

@test "an attached service is walled again when it restarts, and the boot's unit starts the watch" {
    printf 'version: 1\nexec: any\n' >closed.yaml
    systemd-run --quiet --collect --unit agent --uid "$OTHER_USER" -p NoNewPrivileges=yes \
        -p Type=exec -p ExecStartPre=+/bin/true sleep 3600
    local first group watcher
    group=$(systemctl show --value -p ControlGroup agent)
    first=$("$REAL_CORDON" attach -q --audit -p closed.yaml --cgroup "$group")
    watcher=$(wait_until pgrep -f -- "--watch-target .* $first\$")
    kill -KILL "$watcher"
    wait_until has_ended "$watcher"
    systemctl start cordon-attach.service
    is_walled_again() {
        grep -shF "\"restart_of\":\"$first\"" /var/lib/cordon/sessions/*/record.jsonl >row
    }
    systemctl restart agent
    wait_until is_walled_again
    echo "# gap: $(jq -s "map(.gap_ms) | max" row) ms" >&3
    wait_until file_has "/proc/$(systemctl show --value -p MainPID agent)/status" '(sleeping)'
    "$REAL_CORDON" detach "$first"
    systemctl stop agent
}

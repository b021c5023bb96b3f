# Walls that outlast a restart, with runc's containers and with services.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load attach

setup() {
    common_setup
    policy <<END
name: kept
exec: any
network: {allow: ["$ECHO:7001"]}
credentials: {token: {issuer: jwt, audience: warehouse.internal}}
END
    ATTACHMENTS=$CORDON_ROOT/var/lib/cordon/attachments
}

teardown() {
    local pid
    for pid in "${BACKGROUND_PIDS[@]}"; do
        stop "$pid"
    done
    containers_teardown
}

# A container that only waits the first time, and after that does its acts first of all.
start_box() {
    container_make box
    container_confine box
    container_close_user_namespaces box
    container_start box
    container_edit box --argjson acts "$(json_strings sh -c 'probe "$@" >/acts; exec sleep 3600' - \
        read /run/credentials/token tcp "$ECHO" 7001 "$@")" '.process.args = $acts'
}

attach_box() {
    FIRST=$(cordon attach -q -p "$POLICY" --pid "$CONTAINER_PID" "$@" 3>&- 4>&-)
}

# As an engine does it, in two steps. The first leaves the container waiting for the second.
restart_box() {
    container_stop box
    rm -f "$ROOTFS/acts"
    oci create --pid-file "$BUNDLE/pid" --bundle "$BUNDLE" box </dev/null &>"$BUNDLE/log"
    CONTAINER_PID=$(<"$BUNDLE/pid")
    [[ ${1-} == unwatched ]] || wait_until is_traced
    oci start box
}

is_traced() {
    ! file_has "/proc/$CONTAINER_PID/status" $'TracerPid:\t0\n'
}

acts() {
    wait_until test -s "$ROOTFS/acts" && wait_until file_has "/proc/$CONTAINER_PID/comm" sleep &&
        cat "$ROOTFS/acts"
}

watcher() {
    pgrep -f -- "--watch-target $CORDON_ROOT/.* $FIRST\$"
}

no_watcher() {
    ! watcher >/dev/null
}

kill_watcher() {
    wait_until watcher >/dev/null
    kill -KILL "$(watcher)"
    wait_until no_watcher
}

says() {
    [[ $(cordon "${@:2}" 2>&1) == *"$1"* ]]
}

# bats test_tags=kernel,once,sanitized
@test "a restarted container is walled before its first instruction, under the same policy, until detach" {
    find_container_engine
    sed -i 's/^exec: any/exec: {allow: [busybox, probe]}/' "$POLICY"
    start_box tcp "$DECOY" "$DECOY_PORT" exec /bin/undeclared
    attach_box --name job --label team=red
    local digest
    digest=$(record 'select(.type == "session.start").policy_sha256')
    rm "$POLICY"
    for _ in 1 2; do
        restart_box
        assert_equal "$(acts)" "ok ok EPERM $REFUSED_EXEC"
        wait_until has_event type=connect verdict=deny "address=$DECOY"
        assert_event "restart_of=$FIRST" gap_ms=0 name=job team=red policy=kept "policy_sha256=$digest"
    done
    assert_decoy_saw_nothing
    assert_contains "$(cordon attach --list)" "$FIRST  $SESSION  kept"

    cordon detach "$FIRST"
    wait_until no_watcher
    no_live_session
    assert_equal "$(find "$CORDON_ROOT" -path '*/attachments/*')" ''
    restart_box unwatched
    assert_equal "$(acts)" 'ENOENT ok ok ok'
    assert_edge_crossed
}

@test "--once, and a detach while the container is down, leave the next start alone" {
    start_box
    attach_box --once
    restart_box unwatched
    assert_equal "$(acts)" 'ENOENT ok'

    attach_box --name job
    container_stop box
    wait_until no_live_session
    cordon rm "$FIRST"
    cordon detach job
    restart_box unwatched
    assert_equal "$(acts)" 'ENOENT ok'
}

@test "after a reboot the first command watches again, and a start that came before it is a recorded gap" {
    start_box
    attach_box
    kill_watcher
    container_stop box
    wait_until no_live_session
    rm -r "$CORDON_ROOT/run/cordon/attachments"
    cordon attach --list
    restart_box
    assert_equal "$(acts)" 'ok ok'
    assert_event "restart_of=$FIRST" gap_ms=0

    mkdir -p "$CORDON_ROOT/etc/cordon"
    echo "{version: 1, sinks: [{name: alerts, type: file, path: $WORK/sink, denied: true}]}" \
        >"$CORDON_ROOT/etc/cordon/config.yaml"
    kill_watcher
    local began=$EPOCHREALTIME running gap
    restart_box unwatched
    running=$EPOCHREALTIME
    assert_equal "$(acts)" 'ENOENT ok'
    local found=$EPOCHREALTIME
    cordon ps
    wait_until file_has sink gap_ms
    wait_until container_exec box test -e /run/credentials/token
    gap=$(jq -s '[.[].unmapped.gap_ms | values][0]' sink)
    assert_event "restart_of=$FIRST" "gap_ms=$gap"
    ((gap >= (${found/./} - ${running/./}) / 1000 && gap <= (${EPOCHREALTIME/./} - ${began/./}) / 1000 + 20))
    rm "$CORDON_ROOT/etc/cordon/config.yaml"
    cordon detach "$FIRST"
    wait_until says 'not running' forward --status
}

@test "a container that cannot be walled again stays stopped, and each command says why" {
    echo hush >secret
    policy <<END
exec: any
credentials: {token: {issuer: command, from: {command: [cat, $WORK/secret]}}}
END
    start_box
    attach_box
    mv secret moved
    restart_box
    wait_until says 'is stopped until it can be walled' ps
    says token ps
    [[ ! -e $ROOTFS/acts ]]
    mv moved secret
    wait_until -t 60 test -s "$ROOTFS/acts"
    assert_equal "$(acts)" 'ok EPERM'
    assert_event "restart_of=$FIRST" gap_ms=0

    container_edit box '.process.capabilities[] += ["CAP_SYS_ADMIN"]'
    restart_box
    wait_until says CAP_SYS_ADMIN ps
    kill_watcher
    [[ ! -e $ROOTFS/acts ]]
    cordon detach "$FIRST"
    assert_equal "$(acts)" 'ENOENT ok'
}

@test "a signed policy is admitted again at each restart, until it is withdrawn" {
    local etc=$CORDON_ROOT/etc/cordon
    mkdir -p "$etc"
    ssh-keygen -q -t ed25519 -N '' -f key
    echo "ada@lab.test $(<key.pub)" >"$etc/allowed_signers"
    printf '%s\n' 'version: 1' 'require_signed: true' >"$etc/config.yaml"
    cordon policy sign --key "$WORK/key" "$POLICY"
    start_box
    attach_box
    restart_box
    assert_equal "$(acts)" 'ok ok'
    assert_event "restart_of=$FIRST" signer=ada@lab.test
    cordon policy withdraw --reason 'too wide' "$POLICY"
    restart_box
    wait_until says withdrawn ps
    [[ ! -e $ROOTFS/acts ]]
    cordon detach "$FIRST"
}

@test "a new attach takes the place of the last" {
    start_box
    attach_box
    kill_watcher
    restart_box unwatched
    # An attachment that another version wrote is reported, and left alone.
    sed -i 's/"version":1/"version":99/' "$ATTACHMENTS/$FIRST/attachment.json"
    says 'from a later version of cordon' ps
    flock "$ATTACHMENTS/$FIRST" bash -ec '
        sed -i s/\"version\":99/\"version\":1/ "$1/attachment.json"
        cordon attach -q -p "$2" --pid "$3" >second' - "$ATTACHMENTS/$FIRST" "$POLICY" "$CONTAINER_PID" 3>&- 4>&-
    assert_equal "$(ls "$ATTACHMENTS")" "$(<second)"
}

@test "a service is walled again, in a new cgroup or in the same, and its root helper is left alone" {
    policy <<END
exec: any
network: {allow: ["$ECHO:7001"]}
END
    local groups=/sys/fs/cgroup group=$LAB_CGROUP/some.slice/agent.service way
    [[ -e $groups/cgroup.procs ]] || groups+=/unified
    start() {
        mkdir -p "$groups$group"
        # The helper makes a file as root, and needs a service that is not stopped for that.
        background bash -c '[[ $(</proc/self/loginuid) == 4294967295 ]] || echo -n 4294967295 >/proc/self/loginuid
            echo $$ >"$1/cgroup.procs" && touch helped &&
            exec setpriv --reuid 64125 --regid 64125 --clear-groups --nnp sleep 3600' - "$groups$group"
        SERVICE=$!
        wait_until file_has "/proc/$SERVICE/comm" sleep
    }
    start
    FIRST=$(cordon attach -q --audit -p "$POLICY" --cgroup "$group")
    for way in same new; do
        stop "$SERVICE"
        wait_until no_live_session
        [[ $way == same ]] || rmdir "$groups$group" "$groups${group%/*}"
        start
        wait_until says running ps
        wait_until file_has "/proc/$SERVICE/status" '(sleeping)'
        assert_event "restart_of=$FIRST" mode=audit
        (($(record 'select(.type == "session.start").gap_ms') > 0))
    done
    cordon detach "$group"
    no_live_session
}

@test "a damaged attachment is reported, and can be detached" {
    start_box
    attach_box
    container_stop box
    local text
    for text in '' '{"version": 1}' '[' "$(jq -c '.cgroup = "/"' "$ATTACHMENTS/$FIRST/attachment.json")"; do
        echo "$text" >"$ATTACHMENTS/$FIRST/attachment.json"
        says 'is damaged' ps
    done
    cordon detach "$FIRST"
    wait_until no_watcher
}

@test "version 1 of an attachment is read" {
    start_box
    container_stop box
    FIRST=0123456789ab
    mkdir -p "$ATTACHMENTS"
    cp -r "$REPO/tests/fixtures/attachment-v1" "$ATTACHMENTS/$FIRST"
    sed -i "s|/docker/box|$LAB_CGROUP/box|" "$ATTACHMENTS/$FIRST"/*.json
    assert_contains "$(cordon attach --list)" "$FIRST  -             kept              web"
    restart_box
    assert_equal "$(acts)" 'ok ok'
    assert_event "restart_of=$FIRST" name=job team=red container=web image=acme/agent:1
    cordon detach web
}

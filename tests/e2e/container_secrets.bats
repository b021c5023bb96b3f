#!/usr/bin/env bats
# Credentials and the broker in a container.
# shellcheck disable=SC2016,SC2034,SC2154

load attach

KEY=sk-lab-7f3a9c41d2e85b60
TOKEN=/run/credentials/it
SEEN=$TEST_DIR/seen
BUNDLE_PEM=/etc/ssl/certs/ca-certificates.crt
JWT='it: {issuer: jwt, audience: lab, path_env: TOKEN_FILE}'

# `issue` counts up from token-1, and `revoke` notes what it is given.
setup() {
    common_setup
    STATE=$TEST_DIR/state
    mkdir -p "$STATE" "$CORDON_ROOT/etc/cordon/policies"
    POLICY=$CORDON_ROOT/etc/cordon/policies/agent.yaml
    echo "$KEY" >"$STATE/key"
    printf '#!/bin/sh\necho >>%s\necho token-$(wc -l <%s)\n' "$STATE/count"{,} >"$STATE/issue"
    printf '#!/bin/sh\necho "$(cat)" >>%s\n' "$STATE/revoked" >"$STATE/revoke"
    chmod 755 "$STATE"/{issue,revoke}
    COUNTED="it: {issuer: command, from: {command: $STATE/issue}, revoke: $STATE/revoke, ttl: 10m}"
    BROKERED="api: {issuer: static, from: {file: $STATE/key}, broker: {to: 'api.lab.test:9443',
        header: x-api-key, requests: [GET /v1/**], env: API_KEY}}"
}

# credentials 'NAME: {KEY: VALUE, ...}'...
credentials() {
    printf 'version: 1\nexec: any\nenv: {set: {MODE: walled}}\ncredentials:\n' >"$POLICY"
    printf '  %s\n' "$@" >>"$POLICY"
}

wrapped() {
    RUNTIME=("$CORDON" runtime --policy agent)
}

# attached NAME: starts it without walls, and attaches. Sets SESSION and BEFORE, its tree till then.
attached() {
    container_confine "$1"
    container_start "$1"
    BEFORE=$(tree_of_container)
    SESSION=$(cordon attach -p "$POLICY" --pid "$CONTAINER_PID")
}

tree_of_container() {
    cat "/proc/$CONTAINER_PID/mountinfo" "/proc/$CONTAINER_PID/root$BUNDLE_PEM"
    find "/proc/$CONTAINER_PID/root/run/" -mindepth 1 -printf '%P %y\n' | sort
}

# add_mount NAME SOURCE DESTINATION OPTION...
add_mount() {
    container_edit "$1" ".mounts += [{source: \"$2\", destination: \"$3\", type: \"bind\",
        options: $(json_strings rbind "${@:4}")}]"
}

kill_keeper() {
    find_supervisor
    kill -KILL "$SUPERVISOR"
    wait_until lacks_monitor
}

origin() {
    background in_internet python3 "$BATS_TEST_DIRNAME/origin.py" "$SEEN" "$WEB" 9443 \
        "$LAB/server.pem" "$LAB/server.key"
    wait_until test -e "$SEEN"
}

reads() {
    [[ $(container_exec box cat "$TOKEN") == "$1" ]]
}

# bats test_tags=kernel
@test "a starting container with a read-only root has its credentials, for any of its users alone" {
    credentials "$COUNTED" "${JWT/it/signed}"
    container_make box sh -c 'echo "$(cat /run/credentials/it) $TOKEN_FILE $MODE $CORDON_SESSION"
        exec sleep 3600'
    container_edit box '.root.readonly = true | .process.user = {uid: 1000, gid: 1000}'
    wrapped
    container_start box
    find_session
    wait_until file_has "$BUNDLE/log" "token-1 /run/credentials/signed walled $SESSION"
    run -0 container_exec --user 2000:2000 box cat "$TOKEN"
    assert_equal "$output" token-1
    run -1 container_exec --user 0:0 box touch /run/credentials/new
    assert_contains "$output" Read-only
    run -1 cat "/proc/$CONTAINER_PID/root$TOKEN"
    assert_contains "$output" 'not permitted'
    refute_contains "$(</proc/self/mountinfo)" /run/credentials
    container_stop box
    wait_until no_live_session
    assert_event type=credential action=read name=it verdict=allow
    assert_event type=credential action=read verdict=deny reason=outside-session
    assert_equal "$(<"$STATE/revoked")" token-1
}

@test "a container in a user namespace has them too, on a /run of its own" {
    credentials "$COUNTED" "db: {issuer: command, from: {command: [echo, word]}, format: pgpass,
        host: db.test, user: app}"
    container_make box sh -c 'stat -c "%u %a" /run/credentials/db; cat /run/credentials/it'
    chown -hR 100000:100000 "$ROOTFS"
    container_edit box '[{containerID: 0, hostID: 100000, size: 65536}] as $map |
        .linux += {uidMappings: $map, gidMappings: $map} | .process.user.uid = 1000 |
        .linux.namespaces |= map(del(.path)) + [{type: "user"}] |
        .mounts += [{destination: "/run", type: "tmpfs", source: "tmpfs", options: ["mode=755"]}]'
    wrapped
    run -0 container_run box
    assert_contains "$output" $'1000 400\ntoken-1'
}

# bats test_tags=kernel
@test "a running container with a read-only root gets them, and detach leaves its tree as it was" {
    credentials "$COUNTED" "$BROKERED"
    container_make box
    mkdir "$ROOTFS/run/lock" "$TEST_DIR/volume"
    echo kept | tee "$ROOTFS/run/note" >"$TEST_DIR/volume/file"
    ln -s note "$ROOTFS/run/link"
    add_mount box "$TEST_DIR/volume" /run/secrets/app
    container_edit box '.root.readonly = true'
    attached box
    reads token-1
    run -0 container_exec box cat /run/link /run/secrets/app/file
    assert_equal "$output" $'kept\nkept'
    run -1 container_exec box touch /run/new
    [[ ! -e $ROOTFS/run/credentials ]]
    cordon detach "$SESSION"
    assert_equal "$(tree_of_container)" "$BEFORE"
    assert_equal "$(<"$STATE/revoked")" token-1
}

@test "links in the container lead nowhere but into it, and a FIFO is no bundle" {
    credentials "$COUNTED" "$BROKERED"
    container_make box
    mkdir -p "$TEST_DIR/outside" "$ROOTFS$TEST_DIR/outside"
    rmdir "$ROOTFS/run"
    ln -s "../../../../../../../..$TEST_DIR/outside" "$ROOTFS/run"
    ln -s "$STATE/key" "$ROOTFS/etc/ssl/cert.pem"
    mkfifo "$ROOTFS/etc/ssl/ca-bundle.pem"
    attached box
    reads token-1
    assert_equal "$(ls -A "$TEST_DIR/outside")" ''
    run -0 container_exec box ls /run/broker
    assert_equal "$output" $'bundle.pem\nca.pem'
    cordon detach "$SESSION"
    assert_equal "$(tree_of_container)" "$BEFORE"
}

@test "a container is refused if the mount would spread to the host, or hide its files" {
    credentials "$COUNTED"
    container_make box
    mkdir /run/spreading
    mount -t tmpfs --make-shared tmpfs /run/spreading
    add_mount box /run/spreading /run rshared
    container_edit box '.linux.rootfsPropagation = "rshared"'
    container_confine box
    container_start box
    run cordon attach -p "$POLICY" --pid "$CONTAINER_PID"
    local left
    left=$(ls -A /run/spreading)
    container_stop box
    umount -R /run/spreading
    assert_contains "$output" 'a mount at /run/credentials would spread to the host'
    assert_equal "$status $left $(<"$STATE/revoked")" '2  token-1'

    container_make other true
    mkdir -p "$ROOTFS/run/credentials/theirs"
    wrapped
    run ! container_run other
    assert_contains "$output" 'the container has files in /run/credentials'

    rm -r "$ROOTFS/run"
    ln -s / "$ROOTFS/run"
    run ! container_run other
    assert_contains "$output" '/run is a link to its root'
}

@test "a container that mounts a source or the signing key is refused" {
    container_make box true
    container_edit box '.process |= (.user.uid = 1000 | .capabilities = {} | .noNewPrivileges = true)'
    cp "$BUNDLE/config.json" "$TEST_DIR/plain.json"
    wrapped
    mounting() {
        cp "$TEST_DIR/plain.json" "$BUNDLE/config.json"
        add_mount box "$@"
        container_run box
    }
    credentials "$BROKERED"
    run ! mounting "$STATE" '/my data' ro
    assert_contains "$output" "could read the secret in $STATE/key, as /my data/key"
    credentials "$COUNTED"
    run -0 mounting "$STATE" /data ro
    run ! mounting "$STATE" /data rw
    assert_contains "$output" "could write $STATE/issue"
    credentials "$JWT"
    run -0 mounting "$STATE" /data rw
    run ! mounting "$CORDON_ROOT/var/lib/cordon/keys" /keys ro
    assert_contains "$output" 'jwt.json, as /keys/jwt.json'
}

@test "a service needs mounts of its own, with cordon's state covered" {
    credentials "$JWT"
    local group=$LAB_CGROUP/service procs pid
    mkdir -p "$CORDON_ROOT"/{run,var/lib}/cordon "$(findmnt -nft cgroup2 -o TARGET)$group"
    procs=$(findmnt -nft cgroup2 -o TARGET)$group/cgroup.procs
    # service SCRIPT [PROGRAM...]: leaves the process in `pid`, and tries to attach.
    service() {
        [[ ! ${pid-} ]] || stop "$pid"
        background "${@:2}" sh -ec "$1; echo 0 >$procs
            exec setpriv --reuid 1000 --no-new-privs --bounding-set -all sleep 100"
        pid=$!
        wait_until file_has "/proc/$pid/comm" sleep
        run cordon attach -qp "$POLICY" --audit --cgroup "$group"
    }
    service true
    assert_contains "$output" "shares the host's mounts"
    service true unshare -m
    assert_contains "$output" 'could read the secret in'
    service "mount --make-rshared /
        for place in run var/lib; do mount -t tmpfs none $CORDON_ROOT/\$place/cordon; done" \
        unshare -m --propagation slave
    assert_equal "$status" 0
    run -0 sh -c "echo 0 >$procs; exec nsenter -m -t $pid cat $TOKEN"
    [[ $output == eyJ* && ! -e $TOKEN ]]
    cordon detach "$(last_session)"
    [[ ! -e /proc/$pid/root/run/credentials ]]
    stop "$pid"
}

@test "a runtime has no variable to take a credential from" {
    credentials "${BROKERED/file: $STATE\/key/env: SOME_KEY}"
    container_make box true
    wrapped
    SOME_KEY=value run ! container_run box
    assert_contains "$output" 'comes from the variable SOME_KEY, and a runtime has no caller'
}

# ask_from NAME HOST: through the broker, with the origin's view of it in $SEEN.
ask_from() {
    container_exec "$1" curl -sS --fail-with-body -m 20 --cacert /run/broker/ca.pem "https://$2:9443/v1/plain"
}

# bats test_tags=sanitized
@test "the broker finds its host by the container's names, and through its network" {
    # The server listens where only the container can reach it. Its name servers know it by a longer name.
    container_make box
    root_add "$ROOTFS" curl
    container_network service
    local service=$CONTAINER_ADDRESS
    nsenter --net=/run/netns/service ip address add 10.66.0.77/32 dev lo
    nsenter --net=/run/netns/box ip route add 10.66.0.77 via "$service"
    background nsenter --net=/run/netns/service python3 "$BATS_TEST_DIRNAME/origin.py" "$SEEN" \
        10.66.0.77 9443 "$LAB/server.pem" "$LAB/server.key"
    background nsenter --net=/run/netns/service dnsmasq -k -C /dev/null -R -h --pid-file= --log-facility=/dev/null \
        --local=/#/ --host-record=api.lab.test.svc.cluster.local,10.66.0.77
    wait_until test -e "$SEEN"
    wait_until dig +tries=1 +time=1 "@$service" api.lab.test.svc.cluster.local
    printf 'nameserver %s\nsearch other.local svc.cluster.local\noptions ndots:5\n' "$service" >"$ROOTFS/etc/resolv.conf"
    credentials "$BROKERED" "www: {issuer: static, from: {file: $STATE/key},
        broker: {to: 'www.lab.test:9443', requests: [GET /v1/**]}}"
    wrapped
    container_start box
    run -0 ask_from box api.lab.test
    assert_equal "$(grep -c "$KEY" "$SEEN")" 1
    run -22 ask_from box www.lab.test
    assert_contains "$output" "the container's name servers have no address"
    refute_contains "$(<"$LAB/log/dns")" lab.test
    container_stop box

    echo '10.66.0.77 www.lab.test' >>"$ROOTFS/etc/hosts"
    container_start box
    run -0 container_exec box curl -sSf --connect-to "::api.lab.test" --cacert /run/broker/ca.pem https://www.lab.test:9443/v1/plain
    ip netns delete service
}

@test "the broker of a container without a network uses the host's" {
    origin
    credentials "$BROKERED"
    container_make box
    root_add "$ROOTFS" curl
    container_edit box 'del(.linux.namespaces[].path)'
    wrapped
    container_start box
    run -0 ask_from box api.lab.test
    assert_equal "$(grep -c "$KEY" "$SEEN")" 1
}

# bats test_tags=kernel,once
@test "the broker serves a container, with the same CA and stand-in after its keeper is killed" {
    origin
    credentials "$BROKERED"
    container_make box sh -c 'echo "$API_KEY"; exec sleep 3600'
    root_add "$ROOTFS" curl
    wrapped
    container_start box
    wait_until file_has "$BUNDLE/log" cordon-stand-in-
    local stand_in
    stand_in=$(grep -o 'cordon-stand-in-.*' "$BUNDLE/log")
    ask() {
        container_exec box curl -sSf -m 20 --cacert "$1" -H "x-api-key: $stand_in" \
            "https://api.lab.test:9443$2"
    }
    run -0 container_exec box cat /run/credentials/api
    assert_equal "$output" "$stand_in"
    assert_equal "$(container_exec box cat "$BUNDLE_PEM")" \
        "$(cat "$LAB/ca.pem" && container_exec box cat /run/broker/ca.pem)"
    run -0 ask "$BUNDLE_PEM" /v1/plain
    run -22 ask /run/broker/bundle.pem /other

    kill_keeper
    run ! ask /run/broker/ca.pem /v1/plain
    cordon ps
    run -0 ask /run/broker/ca.pem /v1/plain
    assert_equal "$(grep -c "$KEY" "$SEEN")" 2
    container_stop box
    wait_until no_live_session
    assert_event type=http verdict=allow status=200 name=api
}

@test "a rule on requests holds in a container, as does its lifting, after the keeper is killed" {
    printf '%s\n' 'version: 1' 'exec: any' 'network: {allow: [{to: api.lab.test, requests: [GET /quiet]}]}' >"$POLICY"
    container_make box
    root_add "$ROOTFS" curl
    install -D -m 644 /etc/ssl/certs/java/cacerts "$ROOTFS/etc/ssl/certs/java/cacerts"
    wrapped
    container_start box
    local ask=(container_exec box curl -sSf -m 20)
    run -0 "${ask[@]}" https://api.lab.test/quiet
    container_exec box cat /etc/ssl/certs/java/cacerts >"$TEST_DIR/cacerts"
    assert_contains "$(keytool -list -v -keystore "$TEST_DIR/cacerts" -storepass changeit)" 'CN=cordon CA'

    kill_keeper
    cordon ps
    run -22 "${ask[@]}" https://api.lab.test/
    assert_event type=http verdict=deny path=/
    cordon allow "$(last_session)" --net api.lab.test
    kill_keeper
    cordon ps
    run -0 "${ask[@]}" https://api.lab.test/
    assert_event type=http verdict=allow rule=api.lab.test
    container_stop box
    wait_until no_live_session
}

# bats test_tags=kernel,once
@test "without a keeper the files stay guarded; the next renews them, and revokes the old leases" {
    credentials "$COUNTED"
    container_make box
    attached box
    reads token-1
    kill_keeper
    # On BPF LSM it is refused; without, it waits.
    run ! timeout -s KILL 1 cat "/proc/$CONTAINER_PID/root$TOKEN"
    refute_contains "$output" token-1
    cordon ps
    wait_until reads token-2
    run -1 cat "/proc/$CONTAINER_PID/root$TOKEN"
    kill_keeper
    cordon detach "$SESSION"
    assert_equal "$(sort "$STATE/revoked")" "$(seq -f token-%g "$(wc -l <"$STATE/count")")"
    assert_equal "$(tree_of_container)" "$BEFORE"
}

@test "a file that is taken over is guarded anew and expires, and a key from a variable is told lost" {
    credentials "${COUNTED/ttl: 10m/ttl: 5s, renew: false}" "${BROKERED/file: $STATE\/key/env: SOME_KEY}"
    container_make box
    SOME_KEY=value attached box
    kill_keeper
    [[ $ENGINE == bpf-lsm ]] || kill_locker "sessions/$SESSION/gate"
    cordon ps
    reads token-1
    run -1 cat "/proc/$CONTAINER_PID/root$TOKEN"
    wait_until has_event type=credential action=fail name=api
    assert_contains "$(<"$RECORD")" 'the variable SOME_KEY went with the supervisor that was killed'
    wait_until has_event type=credential action=expire name=it
    run -0 container_exec box stat -c %s "$TOKEN"
    assert_equal "$output $(wc -l <"$STATE/count")" '0 1'
}

@test "the next keeper follows no link that a dead one has left" {
    credentials "$BROKERED"
    container_make box
    attached box
    kill_keeper
    install -m 600 /dev/null "$TEST_DIR/roots"
    ln -sf "$TEST_DIR/roots" "$CORDON_ROOT/run/cordon/sessions/$SESSION/supervisor/broker.json"
    cordon ps
    wait_until file_has "$RECORD" 'symbolic links'
    [[ ! -s $TEST_DIR/roots ]]
}

@test "a container's values are masked in its record, also by the keeper that comes after" {
    credentials "it: {issuer: command, from: {command: [cat, /proc/sys/kernel/random/uuid]}}"
    container_make box
    attached box
    local first second
    first=$(container_exec box cat "$TOKEN")
    run ! container_exec box nslookup -type=a "$first.early.decoy.test"
    wait_until has_event 'host=[credential:it].early.decoy.test'
    kill_keeper
    cordon ps
    wait_until has_event action=renew
    second=$(container_exec box cat "$TOKEN")
    [[ $second != "$first" ]]
    run ! container_exec box nslookup -type=a "$first.$second.late.decoy.test"
    cordon detach "$SESSION"
    assert_event 'host=[credential:it].[credential:it].late.decoy.test'
    run -1 grep -rF -e "$first" -e "$second" "$CORDON_ROOT"
}

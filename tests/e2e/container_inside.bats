#!/usr/bin/env bats
# Names and programs as a container sees them, and the resolver in audit mode.
# shellcheck disable=SC2016,SC2034,SC2154

load attach

# names DESTINATION...: a policy that leaves programs alone.
names() {
    printf 'exec: any\nnetwork:\n  allow:\n%s\n' "$(printf '    - "%s"\n' "$@")" | policy
}

start_box() {
    container_confine box
    container_start box
}

wall_box() {
    ID=$(cordon attach -p "$POLICY" --pid "$CONTAINER_PID" 2>"$TEST_DIR/notes") ||
        fail "$(<"$TEST_DIR/notes")"
}

# gives WORDS ACT...: what probe says in the container. `gave` is the control, before the wall.
gives() {
    assert_equal "$(container_exec box probe "${@:2}" || true)" "$1"
}

gave() {
    assert_equal "$(container_control box probe "${@:2}" || true)" "$1"
}

like_a_pod() {
    printf '%s\n' "nameserver $DNS" 'search app.svc.cluster.local svc.cluster.local' \
        'options ndots:5' >"$ROOTFS/etc/resolv.conf"
}

kill_keeper() {
    kill -KILL "$(supervisor_of "$ID")"
    SESSION=$ID wait_until lacks_monitor
}

@test "a short name opens its first spelling under the search domains, and no other" {
    lab_dns "$ECHO db.app.svc.cluster.local cache.prod.svc.cluster.local" \
        "$DECOY db.svc.cluster.local other.app.svc.cluster.local v4.lab.test.svc.cluster.local"
    names db:7001 cache.prod:7001 v4.lab.test:7001
    container_make box
    like_a_pod
    start_box
    gave 'ok ok ok' tcp db.svc.cluster.local 7001 tcp other 7001 tcp v4.lab.test.svc.cluster.local 7001
    wall_box
    gives 'ok ok ok ok' tcp db 7001 tcp cache.prod 7001 tcp cache.prod.svc.cluster.local 7001 \
        tcp v4.lab.test 7001
    gives 'ENOENT ENOENT ENOENT EPERM' tcp db.svc.cluster.local 7001 tcp other 7001 \
        tcp v4.lab.test.svc.cluster.local 7001 tcp db 7002
    run -0 container_exec box nslookup -type=a db.app.svc.cluster.local
    assert_contains "$output" "$ECHO"
    assert_decoy_saw_nothing
    wait_until has_event type=connect verdict=deny port=7002
    assert_event type=dns verdict=allow host=cache.prod.svc.cluster.local rule=cache.prod:7001
    assert_event type=dns verdict=deny host=other.app.svc.cluster.local
}

@test "the engine's own name server is asked from inside, and the container's address is guarded" {
    names peer:7001 self:7001 gateway:7001
    container_make box
    printf 'nameserver 127.0.0.11\noptions ndots:0\n' >"$ROOTFS/etc/resolv.conf"
    background nsenter --net=/run/netns/box dnsmasq -k -C /dev/null -R -h -z -a 127.0.0.11 \
        --pid-file="$TEST_DIR/dns.pid" --host-record="peer,$ECHO" --host-record="stranger,$DECOY" \
        --host-record="self,$CONTAINER_ADDRESS" --host-record="gateway,$CONTAINER_GATEWAY"
    wait_until test -s "$TEST_DIR/dns.pid"
    start_box
    gave ok tcp stranger 7001
    wall_box
    gives 'ok ENOENT ENOENT ENOENT EPERM' tcp peer 7001 tcp stranger 7001 tcp self 7001 \
        tcp gateway 7001 tcp 127.0.0.11 5353
    assert_decoy_saw_nothing
    wait_until has_event type=connect verdict=deny reason=name-server
    assert_event type=dns verdict=deny host=self reason=rebinding-local
    assert_event type=dns verdict=deny host=gateway reason=rebinding-local
}

@test "the hosts file counts as it was, for a resumed keeper too, which can withdraw what was open" {
    names listed:7001 '*.lab.test:7001'
    container_make box
    echo '198.51.100.77 listed' >>"$ROOTFS/etc/hosts"
    start_box
    gave ok tcp "$DECOY" 7001
    wall_box
    gives 'ok ok ok' tcp listed 7001 tcp echo.lab.test 7001 tcp v4.lab.test 7001
    echo "$DECOY listed" >"$ROOTFS/etc/hosts"
    echo "nameserver $DECOY" >"$ROOTFS/etc/resolv.conf"
    kill_keeper
    cordon ps
    gives 'EPERM ok ok ok' tcp listed 7001 tcp 198.51.100.77 7001 tcp "$ECHO" 7001 \
        tcp alias.lab.test 7001
    cordon deny "$ID" --net echo.lab.test
    gives 'EPERM ok' tcp "$ECHO" 7001 tcp "$WEB" 7001
    assert_decoy_saw_nothing
    wait_until has_event type=connect verdict=deny address="$ECHO" host=echo.lab.test
}

@test "attach opens the declared exact names, and records no lookup of its own" {
    lab_dns "198.51.100.78 db.app.svc.cluster.local"
    names echo.lab.test:7001 db:7001 missing.lab.test:7001
    container_make box
    like_a_pod
    start_box
    wall_box
    gives 'ok ok EPERM' tcp "$ECHO" 7001 tcp 198.51.100.78 7001 tcp "$WEB" 7001
    wait_until has_event type=connect verdict=deny address="$WEB"
    refute_event type=dns
}

@test "a starting container's mounted resolv.conf and hosts are the ones that count" {
    lab_dns "$ECHO db.app.svc.cluster.local"
    names db:7001 listed:7001
    container_make box probe tcp db 7001 tcp listed 7001
    like_a_pod
    mv "$ROOTFS/etc/resolv.conf" "$BUNDLE"
    echo '198.51.100.77 listed' >"$BUNDLE/hosts"
    container_edit box --arg bundle "$BUNDLE" '.mounts += [("resolv.conf", "hosts") |
        {destination: "/etc/\(.)", source: "\($bundle)/\(.)", type: "bind", options: ["bind"]}]'
    install -D -m 644 "$POLICY" "$CORDON_ROOT/etc/cordon/policies/box.yaml"
    RUNTIME=("$CORDON" runtime --policy box --runtime runc)
    run -0 container_run box
    assert_contains "$output" 'ok ok'
    wait_until has_event type=connect verdict=allow host=listed
}

@test "audit mode answers what it would refuse, and names the host of the connection" {
    policy <<END
mode: audit
network: {allow: ["*.wild.test:7001"], deny: [v4.lab.test]}
exec: any
END
    run -0 session -q --allow-exec probe -- sh -c "probe tcp echo.lab.test 7001 tcp v4.lab.test 7001
        for name in host.wild.test '-x $WEB' 'txt api.lab.test'; do dig +short \$name; done"
    assert_equal "${lines[*]}" "ok ok $HOST api.lab.test. \"hello\""
    assert_event type=dns verdict=deny enforced=false host=echo.lab.test reason=undeclared
    assert_event type=dns verdict=deny enforced=false host=v4.lab.test reason=deny-rule
    assert_event type=dns verdict=deny enforced=false host=host.wild.test reason=rebinding-local
    assert_event type=connect verdict=deny enforced=false host=echo.lab.test
}

# bats test_tags=kernel
@test "programs are the container's, and a resumed keeper still names their rules" {
    find_container_engine
    policy <<END
exec: {allow: [probe, /opt/tools/, /work/]}
files: {write: [/work]}
END
    container_make box
    container_close_user_namespaces box
    mkdir -p "$ROOTFS"/{opt/tools,work}
    cp "$ROOTFS/bin/undeclared" "$ROOTFS/opt/tools/old"
    container_start box
    gave 'ok ok' exec /bin/undeclared exec-loader /bin/undeclared
    wall_box
    assert_contains "$(<"$TEST_DIR/notes")" "process $CONTAINER_PID runs /bin/busybox"
    cp "$ROOTFS/bin/undeclared" "$ROOTFS/opt/tools/new"
    cp "$ROOTFS/bin/undeclared" "$ROOTFS/work/new"
    kill_keeper
    cordon ps
    gives "ok ok $REFUSED_EXEC $REFUSED_EXEC $REFUSED_EXEC" exec /opt/tools/old exec /work/new exec /opt/tools/new \
        exec /bin/undeclared exec-loader /bin/undeclared
    wait_until has_event type=exec verdict=deny reason=loader
    assert_event type=exec verdict=deny path=/bin/undeclared
    assert_event type=exec verdict=allow path=/work/new rule=/work/
    assert_event type=exec reason=running pid="$CONTAINER_PID"
}

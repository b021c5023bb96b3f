#!/usr/bin/env bats
# Sessions and containers behind a company's proxy.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031
# bats file_tags=member

load attach
load probe
load proxy

BUNDLE=/etc/ssl/certs/ca-certificates.crt

setup() {
    common_setup
    use_proxy
}

teardown() {
    open_routes
    : >/etc/environment
    containers_teardown
}

company() {
    start_proxy "$@"
    PROXY_PID=$!
    close_routes
}

# bats test_tags=kernel,sanitized
@test "proxy: a declared name is reached by its name, and the record has the real destination" {
    company
    policy <<<"network: {allow: [api.lab.test, 'echo.lab.test:7001', '$ECHO:7002', '[$ECHO6]:7003']}"
    run -2 getent ahosts api.lab.test
    run -7 curl -sS "https://$WEB/"
    run -0 session --allow-exec curl -- curl -sS -w '%{remote_port}' https://api.lab.test/
    assert_equal "$output" $'hello from api.lab.test\n443'
    proxy_was_asked api.lab.test:443
    assert_event type=connect verdict=allow host=api.lab.test port=443 program=/usr/bin/curl
    refute_contains "$(<"$RECORD")" "$PROXY"

    inside 'ok ok ok ok' tcp echo.lab.test 7001 tcp "$ECHO" 7002 tcp "$ECHO6" 7003 fast-open "$ECHO" 7002
    proxy_was_asked "$ECHO:7002"
    proxy_was_asked "[$ECHO6]:7003"
    assert_event type=connect verdict=allow address="$ECHO6" port=7003
}

# bats test_tags=kernel,once
@test "proxy: what the policy denies is never asked of the proxy, and TLS names are checked" {
    company
    policy <<END
network:
  allow: [api.lab.test, "tls://echo.lab.test:7001", "*.wild.test:7001", "udp://a.wild.test:7001"]
  deny: [closed.wild.test]
END
    run -0 control curl -fsS -px "$PROXY:3128" https://decoy.test/
    : >"$PROXY_LOG"
    local to=(hello echo.lab.test 7001)
    inside 'ok ok ENOENT ENOENT EPERM EPERM EPERM EPERM ENETUNREACH ECONNABORTED ECONNABORTED' \
        "${to[@]}" echo.lab.test bytes tcp a.wild.test 7001 \
        tcp decoy.test 7001 tcp closed.wild.test 7001 tcp "$DECOY" 7001 tcp "$DECOY6" 7001 \
        tcp api.lab.test 7999 udp "$DECOY" 7001 udp a.wild.test 7001 \
        "${to[@]}" decoy.test plain "${to[@]}" - plain
    assert_event type=dns verdict=deny host=closed.wild.test rule=closed.wild.test
    assert_event type=connect verdict=deny host=api.lab.test port=7999
    assert_event verdict=deny reason=tls-name host=decoy.test port=7001
    run -35 session --allow-exec curl -- curl -sS --connect-to ::api.lab.test: https://decoy.lab.test/
    assert_decoy_saw_nothing
    run -1 grep -aE "CONNECT .*(decoy|closed|7999|$DECOY|$DECOY6)" "$PROXY_LOG"
}

@test "proxy: where the host resolves outside names, rebinding and denied addresses still hold" {
    start_proxy
    close_routes 'udp dport 53 accept'
    policy <<<"network: {allow: ['*.wild.test:7001', 'echo.lab.test:7001'], deny: [$ECHO, '[$ECHO6]']}"
    inside 'ok ENOENT ENOENT ENOENT EPERM' tcp a.wild.test 7001 tcp loopback.wild.test 7001 \
        tcp host.wild.test 7001 tcp private.wild.test 7001 tcp echo.lab.test 7001
    assert_event verdict=deny reason=rebinding-private host=private.wild.test
    assert_equal "$(grep -ao 'CONNECT [a-z0-9.:]* HTTP' "$PROXY_LOG")" 'CONNECT a.wild.test:7001 HTTP'
}

@test "proxy: a name server that never answers is not waited for" {
    start_proxy
    close_routes 'udp dport 53 drop'
    policy <<<'network: {allow: ["echo.lab.test:7001"]}'
    # The stub gives up before the resolver would.
    inside 'ok ok' --env 'RES_OPTIONS=timeout:3 attempts:1' -- tcp echo.lab.test 7001 tcp echo.lab.test 7001
    refute_event reason=upstream-failed
}

@test "proxy: a stub's guess from the search list does not take the place of the name that it meant" {
    company
    printf 'search wild.test\noptions ndots:5\n' >>/etc/resolv.conf
    policy <<<"network: {allow: ['*.wild.test:7001', 'echo.lab.test:7001']}"
    inside 'ok ok' tcp echo.lab.test 7001 tcp a 7001
    assert_equal "$(grep -ao 'CONNECT [a-z0-9.:]*:7001' "$PROXY_LOG" | xargs)" \
        'CONNECT echo.lab.test:7001 CONNECT a.wild.test:7001'
}

@test "proxy: exceptions are reached directly, by name, by wildcard and by network" {
    start_proxy
    use_proxy "except: [api.lab.test, .wild.test, 10.0.0.0/8]"
    policy <<<"network: {allow: ['*.test:7001', 'warehouse.internal:7001', '10.20.0.9:7001']}"
    inside 'ok ok ok ok ok' tcp api.lab.test 7001 tcp a.wild.test 7001 tcp warehouse.internal 7001 \
        tcp 10.20.0.9 7001 tcp echo.lab.test 7001
    assert_equal "$(grep -ao 'CONNECT [a-z0-9.:]* HTTP' "$PROXY_LOG")" 'CONNECT echo.lab.test:7001 HTTP'

    inside 'ok ok' --audit -- tcp api.lab.test 7002 tcp echo.lab.test 7002
    proxy_was_asked echo.lab.test:7002
    run ! proxy_was_asked "$WEB:7002"
    assert_event type=connect verdict=deny enforced=false host=echo.lab.test port=7002
}

@test "proxy: a policy that declares the proxy and passes it in gets neither" {
    company
    use_proxy "except: [$PROXY]"
    policy <<END
network: {allow: [api.lab.test, "gate.lab.test:3128", "198.51.100.0/24:3128"], deny: [decoy.test]}
env: {pass: [https_proxy], set: {ALL_PROXY: "gate.lab.test:3128", http_proxy: "http://localhost:9"}}
exec: {allow: [curl, env]}
END
    export https_proxy=http://gate.lab.test:3128
    run -0 control curl -fsS https://decoy.test/
    run -6 session curl -sS https://api.lab.test/ https://decoy.test/
    assert_contains "$output" 'hello from api.lab.test'
    assert_event type=dns verdict=deny host=decoy.test rule=decoy.test
    run -0 session env
    refute_contains "$output" gate.lab.test
    assert_contains "$output" http_proxy=http://localhost:9

    for host in gate.lab.test "$PROXY"; do
        run -7 session curl -sS -x "$host:3128" https://decoy.test/
        assert_contains "$output" 'only cordon may use the proxy'
        assert_event type=connect verdict=deny reason=proxy
    done
    assert_decoy_saw_nothing
}

@test "proxy: an address that its name gains later is closed too" {
    local id
    id=$(cordon start -q --engine "$ENGINE" --allow-exec probe --allow-net 'gate.lab.test:*' 3>&-)
    write_name_files
    echo "$ECHO gate.lab.test" >>/etc/hosts
    outside ECONNREFUSED tcp gate.lab.test 3128
    run -1 cordon exec "$id" -- probe tcp gate.lab.test 7001 tcp gate.lab.test 3128
    assert_contains "$output" 'ok EPERM'
    cordon stop "$id"
    assert_event verdict=deny reason=proxy address="$ECHO"
}

# fails_because TEXT: the client hears at once, and the user why.
fails_because() {
    run session --allow-net api.lab.test --allow-exec curl -- curl -sS -m 8 https://api.lab.test/
    [[ $status == @(7|35|55|56) ]] || fail "curl exited with $status" "$output"
    assert_contains "$output" "cordon: cannot reach tcp api.lab.test:443: $1"
    refute_contains "$output" gate.lab.test
    assert_event type=connect reason=proxy-failed host=api.lab.test port=443
}

@test "proxy: one that is down, refuses, or wants a password fails the client, and doctor says so" {
    fails_because 'the proxy is down (Connection refused)'
    run -1 cordon doctor
    assert_contains "$output" 'proxy        FAILED  the proxy is down'

    company 'ConnectPort 22' 'BasicAuth ada another'
    fails_because 'the proxy asks for a password (407)'
    use_proxy_with_login
    fails_because 'the proxy did not accept the login'
    run -1 cordon doctor
    assert_contains "$output" 'proxy        FAILED  the proxy did not accept the login'
    printf '\xef\xbb\xbfanother\r\n' >"${CONFIG%/*}/proxy.password" # as Notepad saves it
    fails_because 'the proxy refused it (403)'
    run -0 cordon doctor
    assert_contains "$output" 'proxy        ok      gate.lab.test port 3128 answers'

    stop "$PROXY_PID"
    echo "version: 1"$'\n'"proxy: {url: 'http://$PROXY:7001'}" >"$CONFIG"
    fails_because 'the proxy does not answer in HTTP'
}

@test "proxy: doctor notices a variable on a host without the setting" {
    rm "$CONFIG"
    run -0 cordon doctor
    refute_contains "$output" proxy
    HTTPS_PROXY=http://ada:word@gate.lab.test:3128 run -0 cordon doctor
    assert_contains "$output" 'proxy        no      HTTPS_PROXY is set, but sessions use no proxy'
    refute_contains "$output" ada:word
    # Under sudo, only this file still has it.
    echo 'export http_proxy="http://gate.lab.test:3128/"' >/etc/environment
    run -0 cordon doctor
    assert_contains "$output" 'proxy        no      http_proxy is set'
}

@test "proxy: the password is root's alone, and the relay has no privilege" {
    company "BasicAuth ada $PROXY_PASSWORD"
    use_proxy_with_login
    local file=${CONFIG%/*}/proxy.password relay
    make_signs
    policy <<<"network: {allow: ['echo.lab.test:7001']}"$'\n'"files: {read: [$SIGNS]}"
    start_probe "$TEST_DIR/out" tcp echo.lab.test 7001 await "$SIGNS/go"
    wait_until file_has "$TEST_DIR/out" ok
    relay=$(session_helper cordon-proxy)
    assert_equal "$(awk '/^(Uid|CapPrm|CapEff|NoNewPrivs|Seccomp):/ {print $2}' "/proc/$relay/status" | xargs)" \
        '65521 0000000000000000 0000000000000000 1 2'
    touch "$SIGNS/go"
    wait $!
    refute_contains "$(record)" "$PROXY_PASSWORD"

    if caller_is_member; then
        run -125 cordon run -p "$file" -- true
        refute_contains "$output" "$PROXY_PASSWORD"
    fi
    chmod 640 "$file"
    run -125 session --allow-exec true -- true
    assert_contains "$output" "chmod 600 $file"
}

@test "proxy: a setting that cannot work is refused with its remedy" {
    local setting remedy
    while IFS='|' read -r setting remedy; do
        printf 'version: 1\nproxy: {%s}\n' "$setting" >"$CONFIG"
        run -125 session --allow-exec true -- true
        assert_contains "$output" "$remedy"
        refute_contains "$output" s3cret
    done <<'END'
url: "http://ada:s3cret@gate.test:3128"|give the login as `user`
url: "socks5://gate.test:1080"|only an HTTP proxy
url: "http://gate.test"|with a port and no path
url: "http://gate.test:1", user: ada|go together
url: "http://gate.test:1", user: ada, password_file: /root/password|it must lie in
url: "http://gate.test:1", user: ada, password_file: no.password|No such file
url: "http://gate.test:1", except: ["a.test:443"]|no scheme or port
END
}

@test "proxy: all that a client wrote arrives, though it exits at once" {
    company
    head -c 3000000 /dev/urandom >sent
    background in_internet socat -u TCP-LISTEN:7100,reuseaddr "CREATE:$TEST_DIR/got"
    wait_until internet_listens 7100
    session -w . --allow-net echo.lab.test:7100 --allow-exec socat -- socat -t0 -u OPEN:sent TCP:echo.lab.test:7100
    wait_until cmp -s sent "$TEST_DIR/got"
}

@test "proxy: deny ends an idle connection, and a relay that dies is replaced" {
    company
    policy <<<"network: {allow: ['echo.lab.test:7001', 'a.wild.test:7001']}"
    local id relay
    id=$(cordon start -q -p "$POLICY" --engine "$ENGINE" --allow-exec probe --env PROBE_SECONDS=20 3>&-)
    background "$CORDON" exec "$id" -- probe hold echo.lab.test 7001 >"$TEST_DIR/out"
    wait_until file_has "$TEST_DIR/out" holding
    cordon deny "$id" --net echo.lab.test
    wait_until file_has "$TEST_DIR/out" ECONNABORTED

    relay=$(session_helper cordon-proxy)
    kill -KILL "$relay"
    wait_until has_ended "$relay"
    cordon exec "$id" -- probe tcp a.wild.test 7001
    cordon stop "$id"
}

@test "proxy: the broker, an issuer and the sinks go through it, and say when it refuses" {
    company "BasicAuth ada $PROXY_PASSWORD"
    use_proxy_with_login
    echo key >"$TEST_DIR/key"
    policy <<END
exec: {allow: [curl]}
credentials:
  key: {issuer: static, from: {file: "$TEST_DIR/key"}, broker: {to: api.lab.test, requests: ["GET /"]}}
END
    run -0 session curl -fsS https://api.lab.test/
    assert_equal "$output" 'hello from api.lab.test'
    assert_event type=http verdict=allow host=api.lab.test status=200
    echo wrong >"${CONFIG%/*}/proxy.password"
    run -0 session curl -sS https://api.lab.test/
    assert_contains "$output" 'the proxy did not accept the login'

    policy <<<'credentials: {it: {issuer: token-exchange, url: "https://www.lab.test/token", audience: a}}'
    run -125 session --allow-exec true -- true
    assert_contains "$output" 'https://www.lab.test/token: the proxy did not accept the login'
    use_proxy_with_login
    run -125 session --allow-exec true -- true
    assert_contains "$output" 'https://www.lab.test/token answered 404'

    echo 'sinks: [{type: syslog, transport: tcp, host: echo.lab.test, port: 7001},
        {type: otlp, url: "https://git.lab.test"}]' >>"$CONFIG"
    run -1 "$REAL_CORDON" forward --once
    assert_contains "$output" 'the server answered 404'
    refute_contains "$output" echo.lab.test
    assert_contains "$(<"$LAB/log/echo")" "7001"
}

# bats test_tags=slow
@test "proxy: git, ssh, psql, Node's fetch and pip work unchanged" {
    lab_start git ssh postgres pypi
    company
    cp "$LAB"/ssh/{key,known_hosts} .
    policy <<END
network:
  allow: [git.lab.test, "git.lab.test:22", "warehouse.internal:5432", pypi.org, files.pythonhosted.org]
exec: {allow: [sh, git, /usr/lib/git-core/, ssh, psql, node, python3]}
env: {set: {NODE_EXTRA_CA_CERTS: $BUNDLE}}
END
    run -0 session -w . -- sh -ec '
        git clone -q https://git.lab.test/acme/hello.git; git -C hello grep -h hello
        ssh -i key -o UserKnownHostsFile=known_hosts "$1@git.lab.test" echo hello from ssh
        psql -XAt -h warehouse.internal -U analyst warehouse -c "SELECT sum(amount) FROM sales"
        node -e "fetch(\"https://pypi.org/\").then(response => response.text()).then(console.log)"
        python3 -m pip install --retries 0 --disable-pip-version-check --target site hello-lab' sh "$TEST_USER"
    for text in 'hello from '{git,ssh,pypi.org} 9050 'Successfully installed hello-lab-1.0'; do
        assert_contains "$output" "$text"
    done
    refute_event type=connect verdict=deny
}

# bats test_tags=kernel,once
@test "proxy: a container goes through it too, also under a new keeper" {
    only_as_root 'only root attaches'
    company
    policy <<<$'exec: any\nnetwork: {allow: ["tls://echo.lab.test:7001", "a.wild.test:7001"]}'
    container_make box
    [[ $ENGINE == bpf-lsm ]] || container_confine box
    container_start box
    cordon attach -q -p "$POLICY" --pid "$CONTAINER_PID"
    local acts=(tcp a.wild.test 7001 hello echo.lab.test 7001 decoy.test plain tcp "$DECOY" 7001)
    run container_exec box probe "${acts[@]}"
    assert_equal "$output" 'ok ECONNABORTED EPERM'
    wait_until has_event type=connect verdict=allow host=a.wild.test

    find_supervisor
    kill -KILL "$SUPERVISOR"
    wait_until lacks_monitor
    cordon ps
    run container_exec box probe "${acts[@]}"
    assert_equal "$output" 'ok ECONNABORTED EPERM'
    cordon detach "$SESSION"
}

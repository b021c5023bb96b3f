#!/usr/bin/env bats
# The broker, between real clients and the lab's servers.
# shellcheck disable=SC2016

load helpers
load origin

KEY=sk-lab-7f3a9c41d2e85b60
URL=https://api.lab.test:9443/v1
CLIENTS=$BATS_TEST_DIRNAME/clients
SDK=/var/cache/cordon/npm/node_modules

setup() {
    common_setup
    SEEN=$TEST_DIR/seen
    echo "$KEY" >"$TEST_DIR/key"
}

# brokered [TO [MORE OF THE POLICY]]
brokered() {
    policy <<END
include: [shell]
exec: {allow: [curl, /usr/bin/python3]}
credentials:
  api:
    issuer: static
    from: {file: $TEST_DIR/key}
    broker:
      to: ${1-api.lab.test:9443}
      header: x-api-key
      requests: [GET /quiet, GET /v1/**, HEAD /v1/*, POST /v1/**]
      env: API_KEY
${2-}
END
}

# bats test_tags=kernel,once
@test "curl reaches a brokered name, and no other port of it; the rest is refused" {
    brokered api.lab.test
    run -0 session sh -c 'curl -sS -w "%{remote_ip}:%{remote_port}\n" https://api.lab.test/quiet
        curl -sS https://api.lab.test/other; ! curl -sS https://api.lab.test:8443/quiet'
    [[ $output =~ ok.127\.[12][0-9][0-9]\.[0-9.]+:443 ]]
    assert_contains "$output" $'credentials.api.broker allows only:\n  GET /quiet'
    assert_contains "$output" 'cordon: denied the request GET /other for api.lab.test'
    assert_event type=connect verdict=allow reason=brokered port=443 program=/usr/bin/curl
    assert_event type=connect verdict=deny reason=brokered port=8443
    assert_event type=http verdict=allow 'rule=GET /quiet' host=api.lab.test status=200 name=api
    assert_event type=http verdict=deny reason=undeclared method=GET path=/other status=403
    web_settle
    refute_contains "$(<"$LAB/log/access")" /other
}

# bats test_tags=sanitized
@test "the host gets the key for the stand-in, on one kept connection" {
    origin
    brokered
    run -0 session sh -c 'cat /run/credentials/api; echo; echo "$API_KEY"
        curl -sS -H "x-api-key: $API_KEY" -H "X-Own: 1" "$0/%70lain?q=private" "$0/empty"
        curl -sSI "$0/plain"; curl -sS -X POST "$0/plain"' "$URL"
    [[ ${lines[0]} == cordon-stand-in-* && ${lines[0]} == "${lines[1]}" ]]
    assert_contains "$output" 'Content-Length: 7'
    assert_equal "$(seen '"\(.method) \(.path) \(.headers["x-api-key"]) \(.headers["x-own"])"')" \
        "GET /v1/plain?q=private $KEY 1
GET /v1/empty $KEY 1
HEAD /v1/plain $KEY null
POST /v1/plain $KEY null"
    assert_equal "$(seen -s 'map(.peer) | unique | length')" 1
    refute_contains "$(record 'select(.type == "http")')" private
    assert_equal "$(record 'select(.type == "session.end").totals.http.allow')" 4
}

@test "Python trusts the CA under the strict checks, and many requests run at once" {
    origin
    brokered
    run -0 session python3 -c '
import concurrent.futures, ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
def fetch(_): return urllib.request.urlopen(sys.argv[1], b"x", context=context).read()
print(list(concurrent.futures.ThreadPoolExecutor(20).map(fetch, range(60))).count(b"served\n"))
' "$URL/plain"
    assert_equal "$output" 60
    session cat /run/broker/ca.pem >ca.pem
    run -0 openssl x509 -in ca.pem -noout -ext nameConstraints
    [[ $output =~ critical.*Permitted:[[:space:]]*DNS:api.lab.test[[:space:]]*Excluded:.*IP: ]]
}

@test "Anthropic's SDK streams a reply, and the key is nowhere in the session" {
    skip_if_sanitized
    [[ -d $SDK/@anthropic-ai/sdk ]] || skip "the SDK is not in $SDK; run tools/setup check"
    origin 127.0.0.1 8081
    cp "$CLIENTS/stream.cjs" .
    policy <<END
include: [shell, node]
files: {read: [$SDK]}
env: {set: {NODE_PATH: $SDK}}
credentials:
  model:
    issuer: static
    from: {env: ANTHROPIC_API_KEY}
    broker: {to: api.anthropic.com, header: x-api-key, requests: [POST /v1/messages],
             env: ANTHROPIC_API_KEY}
END
    export ANTHROPIC_API_KEY=$KEY
    start_session -w . -- sh -c 'env; cat /run/credentials/model >/tmp/copy
        grep -rasH -e sk-lab- -e stand-in- /etc /run /tmp /var/tmp /dev/shm "$HOME" .
        exec node stream.cjs' >"$TEST_DIR/out"
    local members broker search=(python3 "$BATS_TEST_DIRNAME/search_memory.py")
    wait_until -t 30 file_has "$TEST_DIR/out" 'text: first'
    refute_contains "$(<"$TEST_DIR/out")" 'text: second'
    touch "$SEEN.go"
    wait_until file_has "$TEST_DIR/out" 'whole: firstsecond'
    assert_equal "$(seen '.headers["x-api-key"]')" "$KEY"

    find_session
    mapfile -t members < <(cat /sys/fs/cgroup{,/unified}"$(session_cgroup)"/cgroup.procs 2>/dev/null)
    broker=$(session_helper cordon-broker)
    assert_equal "$("${search[@]}" "$KEY" "${members[@]}" "$broker")" "$broker"
    [[ $("${search[@]}" x-api-key "${members[@]}") ]]
    grep -aq '^/tmp/copy:cordon-stand-in-' "$TEST_DIR/out"
    run -1 grep -ra "$KEY" "$TEST_DIR/out" "$CORDON_ROOT/var"
}

@test "git clones and pushes one repository, with no settings" {
    lab_start git
    local name repository=https://git.lab.test/locked
    for name in one two; do
        rm -rf "$LAB/git/locked/$name.git"
        mkdir -p "$LAB/git/locked"
        cp -a "$LAB/git/acme/hello.git" "$LAB/git/locked/$name.git"
    done
    echo lab-git-key >"$TEST_DIR/key"
    git_policy() {
        policy <<END
include: [git]
credentials:
  repo: {issuer: static, from: {file: $TEST_DIR/key}, broker: {git: git.lab.test/locked/one, push: $1}}
END
    }
    local script='cd && git clone -q "$0" clone && cd clone && cat README &&
        head -c 3000000 /dev/urandom >large && git add large &&
        git -c user.name=a -c user.email=a@lab.test commit -qm large && git push -q origin HEAD:new'
    run -128 env GIT_TERMINAL_PROMPT=0 git ls-remote "$repository/one.git"

    git_policy false
    run -128 session sh -c "$script" "$repository/one.git"
    assert_contains "$output" 'hello from git'
    assert_contains "$output" 'remote: cordon: the broker refused this request (undeclared)'
    [[ ! -e $LAB/git/locked/one.git/refs/heads/new ]]

    git_policy true
    run -0 session sh -c "$script" "$repository/one.git"
    [[ -e $LAB/git/locked/one.git/refs/heads/new ]]
    run -128 session sh -c "$script" "$repository/two.git"
    assert_event type=http verdict=deny reason=undeclared path=/locked/two.git/info/refs
    refute_contains "$(<"$LAB/log/access")" two.git
}

@test "odd paths, headers and framing are refused by name, and none reaches the host" {
    origin
    brokered
    run -0 session -q -- python3 - <"$CLIENTS/odd_requests.py"
    assert_equal "$output" 'done'
    assert_equal "$(seen .path)" /v1/plain
    assert_equal "$(record 'select(.type == "http" and (.method == null or .path == null))')" ''
}

@test "an echoed key is masked: in headers, a byte at a time, cut short or compressed" {
    origin
    brokered
    local mask=${KEY//?/*}
    run -0 session -q -- sh -c 'curl -sSi --compressed -r 2-9 "$0/echo" "$0/drip" "$0/gzip"
        ! curl -sS "$0/cut"' "$URL"
    assert_contains "$output" "X-Echo: $mask"
    assert_equal "$(grep -oF "<$mask>" <<<"$output" | wc -l)" 2
    assert_contains "$output" 'Cordon-Refusal: http-encoded'
    refute_contains "$output" "${KEY:0:8}"
    refute_contains "$output" earned
    assert_equal "$(seen -s '.[0].headers | [.range, .["accept-encoding"]]')" '[null,"identity"]'
}

@test "a key that is echoed in JSON or in a URL is masked too" {
    origin
    brokered
    echo 'lab/key+7f"3a9c=' >"$TEST_DIR/key"
    run -0 session -q -- curl -sS "$URL/escaped"
    assert_equal "$(seen '.headers["x-api-key"]')" 'lab/key+7f"3a9c='
    assert_equal "$(tr -s '*' <<<"$output")" '<"*" "*" * *>'
}

@test "credentials share a host, each with its own requests, and Basic is masked too" {
    origin
    echo second-key-0123 >"$TEST_DIR/second"
    policy <<END
include: [shell]
exec: {allow: [curl]}
credentials:
  one:
    issuer: static
    from: {file: $TEST_DIR/key}
    broker: {to: "api.lab.test:9443", requests: [GET /v1/plain], env: ONE}
  two:
    issuer: static
    from: {file: $TEST_DIR/second}
    broker: {git: "api.lab.test:9443/a/b", env: TWO}
END
    run -0 session -q -- sh -c 'curl -sS -H "Authorization: Bearer $ONE" "$0/plain"
        curl -sS -u "me:$TWO" "$0/plain" "${0%/v1}/a/b/info/refs?service=git-upload-pack"' "$URL"
    local basic
    basic=$(printf x-access-token:second-key-0123 | base64)
    assert_contains "$output" 'credentials.two.broker allows only'
    assert_equal "$(seen .headers.authorization)" "Bearer $KEY"$'\n'"Basic $basic"
    assert_contains "$output" "<Basic ${basic//[^=]/*}>"
}

@test "a redirect is passed back, and the next host gets no key" {
    origin
    brokered api.lab.test:9443 'network: {allow: ["www.lab.test:9443"]}'
    run -0 session curl -sSL "$URL/redirect"
    assert_event type=http status=307
    assert_equal "$(seen '[.path, .headers["x-api-key"]]')" \
        "[\"/v1/redirect\",\"$KEY\"]"$'\n["/v1/landed",null]'
}

@test "an upload reaches the host piece by piece, and large ones whole" {
    origin
    brokered
    head -c 20000000 /dev/urandom >large
    local digest
    digest=$(sha256sum <large)
    run -0 session -w . -- sh -c 'curl -sS --data-binary @large "$0"; curl -sS -X POST -T - "$0" <large' \
        "$URL/digest"
    assert_equal "$output" "${digest%% *}${digest%% *}"

    mkfifo "$TEST_DIR/in"
    exec 8<>"$TEST_DIR/in"
    start_session curl -sS -X POST -T - "$URL/pieces" <"$TEST_DIR/in" 8>&- >/dev/null
    printf early >&8
    wait_until file_has "$SEEN" '"piece": "early"'
    exec 8>&-
    wait $!
}

@test "an upload that the host refuses early, or the client gives up, ends cleanly" {
    origin
    brokered
    run -0 session sh -c 'head -c 50000000 /dev/zero | curl -sS -w "%{http_code}" -X POST -T - "$0/early"
        yes | curl -s -m 1 --limit-rate 100k -X POST -T - "$0/abandoned"
        curl -s -m 1 "$0/silent"; curl -sS "$0/plain"' "$URL"
    assert_equal "$output" 413served
    assert_equal "$(seen -s 'map(.path)')" '["/v1/silent","/v1/plain"]'
    assert_event type=http verdict=allow path=/v1/abandoned
}

@test "the host's certificate is checked, against config.yaml's CAs too" {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=private \
        -addext subjectAltName=DNS:api.lab.test -keyout private.key -out private.pem 2>/dev/null
    origin "$WEB" 9443 private.pem private.key
    brokered
    run -0 session curl -sS "$URL/plain" "$URL/again"
    assert_equal "$(grep -c 'certificate.*ca_files' <<<"$output")" 2
    assert_event type=http reason=upstream-failed status=502

    mkdir -p "$CORDON_ROOT/etc/cordon"
    printf 'version: 1\nca_file: %s\n' "$WORK/private.pem" >"$CORDON_ROOT/etc/cordon/config.yaml"
    run -125 session true
    assert_contains "$output" 'config.yaml:2:1: unknown key "ca_file"; did you mean "ca_files"?'
    sed -i s/ca_file/ca_files/ "$CORDON_ROOT/etc/cordon/config.yaml"
    brokered www.lab.test:9443
    run -0 session curl -sS https://www.lab.test:9443/v1/plain
    assert_event type=http reason=upstream-failed status=502
    [[ ! -s $SEEN ]]

    brokered
    run -0 session curl -sS "$URL/plain"
    assert_equal "$output" served
}

@test "a certificate that has expired, or is not a server's, gets no key" {
    local flaw options
    openssl req -new -key "$LAB/server.key" -subj /CN=flawed -out request.pem
    brokered
    for flaw in '-1 serverAuth 502' '1 clientAuth 502' '1 serverAuth 200'; do
        read -ra options <<<"$flaw"
        openssl x509 -req -in request.pem -CA "$LAB/ca.pem" -CAkey "$LAB/ca.key" -days "${options[0]}" \
            -extfile - -out flawed.pem 2>/dev/null \
            <<<"subjectAltName=DNS:api.lab.test"$'\n'"extendedKeyUsage=${options[1]}"
        rm -f "$SEEN"
        origin "$WEB" 9443 flawed.pem "$LAB/server.key"
        run -0 session -q -- curl -sS -o /dev/null -w '%{http_code}' "$URL/plain"
        assert_equal "$output" "${options[2]}"
        assert_equal "$(wc -l <"$SEEN")" $((options[2] == 200))
        stop "${BACKGROUND_PIDS[-1]}"
    done
}

@test "a brokered name that resolves to loopback leads nowhere, unless that is declared" {
    background python3 "$BATS_TEST_DIRNAME/origin.py" "$SEEN" 127.0.0.1 9443 "$LAB"/server.{pem,key}
    wait_until test -e "$SEEN"
    brokered loopback.wild.test:9443
    run -0 session curl -sS https://loopback.wild.test:9443/v1/plain
    assert_event type=http verdict=deny reason=rebinding-local status=403
    [[ ! -s $SEEN ]]
    run -0 session --allow-net localhost:9443 -- curl -sS https://loopback.wild.test:9443/v1/plain
    assert_equal "$output" served
}

@test "a deny rule wins, by address or by name, and ends a stream that is running" {
    origin
    brokered v4.lab.test:9443 "network: {deny: [$WEB]}"
    run -0 session curl -sS https://v4.lab.test:9443/v1/plain
    assert_event type=http verdict=deny reason=deny-rule "rule=$WEB"
    brokered api.lab.test:9443 'network: {deny: [api.lab.test]}'
    run -6 session curl -sS "$URL/plain"
    [[ ! -s $SEEN ]]

    brokered
    start_session curl -sSN "$URL/messages" "$URL/plain" >"$TEST_DIR/out"
    wait_until file_has "$TEST_DIR/out" first
    "$CORDON" deny "$(last_session)" --net api.lab.test
    wait $! || true
    assert_event type=http verdict=deny reason=deny-rule path=/v1/messages
    assert_equal "$(seen .path)" /v1/messages
}

@test "another declared name on the same address is no way round the broker" {
    brokered api.lab.test 'network: {allow: [www.lab.test]}'
    run -0 session sh -c 'curl -sS https://www.lab.test/ &&
        ! curl -sS --connect-to ::www.lab.test: https://api.lab.test/direct'
    assert_event type=connect verdict=deny reason=brokered host=api.lab.test
    web_settle
    refute_contains "$(<"$LAB/log/access")" /direct
}

# bats test_tags=kernel,once
@test "the broker has no root, serves only its session, and ends with it" {
    brokered api.lab.test
    start_session sh -c 'curl -sSI https://api.lab.test/starts-it; read -r port </dev/stdin; curl -ksS --connect-to "::127.0.0.1:$port" \
        https://api.lab.test/quiet; exec sleep 100' >"$TEST_DIR/out" < <(
            wait_until test -s "$TEST_DIR/port" && cat "$TEST_DIR/port"
        ) 3>&-
    local supervisor=$! broker port fetch
    wait_until has_event type=http
    broker=$(session_helper cordon-broker)
    grep -qP '^Uid:(\t65521){4}$' "/proc/$broker/status"
    assert_equal "$(stat -c %u "/proc/$broker/mem")" 0 # as for any process that is not dumpable
    refute_contains "$(<"/proc/$broker/cgroup")" "$SESSION"
    port=$(ss -Hltnp | grep "pid=$broker," | grep -oP '127\.0\.0\.1:\K\d+')
    echo "$port" >"$TEST_DIR/port"
    wait_until file_has "$TEST_DIR/out" ok

    local first=$RECORD
    fetch=(curl -ksS --connect-timeout 1 --connect-to "::127.0.0.1:$port" https://api.lab.test/quiet)
    run ! "${fetch[@]}"
    run ! session --allow-net "localhost:$port" -- "${fetch[@]}"
    wait_until grep -q '"reason":"inbound"' "$first"
    assert_equal "$(grep -c '"type":"http",' "$first")" 2

    kill -KILL "$supervisor"
    wait_until not_running "$broker"
    run -0 session true
}

# GnuTLS's generator is ChaCha, whose state begins with this text.
@test "the broker keeps no random generator for each connection that has closed" {
    skip_if_sanitized
    brokered api.lab.test
    start_session sh -c 'curl -fsS -H "Connection: close" "$0" && echo done && exec sleep 100' \
        'https://api.lab.test/quiet?[1-100]' >"$TEST_DIR/out"
    wait_until -t 30 file_has "$TEST_DIR/out" 'done'
    run -0 python3 "$BATS_TEST_DIRNAME/search_memory.py" --count 'expand 32-byte k' \
        "$(session_helper cordon-broker)"
    ((output > 0 && output < 100))
}

@test "the broker takes 256 connections at once, and more as those close" {
    brokered api.lab.test
    run -0 session python3 - api.lab.test <"$CLIENTS/crowd.py"
    assert_equal "$output" $'256\n256'
}

# Its connections to the host, which it keeps, are not counted.
serves_none() {
    [[ $(ss -Htnp state connected src 127.0.0.0/8) != *"pid=$1,"* ]]
}

# A kept thread has to map memory for its next connection, which a data limit refuses.
@test "a connection dropped for want of memory does not cost the broker a thread" {
    skip_if_sanitized
    brokered api.lab.test
    local id broker threads request limit
    id=$("$CORDON" start --engine "$ENGINE" -p "$POLICY" 3>&- 4>&-)
    find_supervisor
    request=("$CORDON" exec "$id" -- curl -fsS https://api.lab.test/quiet)
    run -0 "${request[@]}"
    # shellcheck disable=SC2153
    broker=$(session_helper cordon-broker)
    threads=$(ps -o nlwp= -p "$broker")
    limit=(setpriv --reuid "$(ps -o uid:1= -p "$broker")" --regid "$(ps -o gid:1= -p "$broker")"
        --clear-groups prlimit --pid "$broker")
    wait_until serves_none "$broker"

    "${limit[@]}" --data=1:
    run ! "${request[@]}"
    wait_until serves_none "$broker"
    "${limit[@]}" --data=unlimited:

    run -0 "${request[@]}"
    assert_equal "$(ps -o nlwp= -p "$broker")" "$threads"
    "$CORDON" stop "$id"
}

@test "the broker starts at the session's first connection to it, with the key of that time" {
    origin
    policy <<END
exec: {allow: [curl]}
credentials:
  fresh: {issuer: jwt, audience: a, ttl: 2s, broker: {to: "api.lab.test:9443", requests: [GET /v1/a]}}
END
    local id
    id=$("$CORDON" start --engine "$ENGINE" -p "$POLICY" 3>&- 4>&-)
    find_supervisor
    wait_until has_event type=credential action=renew
    [[ ! $(session_helper cordon-broker) ]]
    run -0 "$CORDON" exec "$id" -- curl -fsS "$URL/a"
    [[ $(session_helper cordon-broker) && $(seen .headers.authorization) == 'Bearer ey'* ]]
    "$CORDON" stop "$id"
}

@test "a key goes to a WebSocket only by a rule that says so, and is masked across its frames" {
    origin
    brokered
    run -0 session -q -- python3 - api.lab.test 9443 /v1/socket <"$CLIENTS/websocket.py"
    assert_contains "$output" 'only by a rule like WEBSOCKET /PATH'
    [[ ! -s $SEEN ]]

    sed -i 's|GET /quiet|WEBSOCKET /v1/socket|' "$POLICY"
    run -0 session -q -- python3 - api.lab.test 9443 /v1/socket <"$CLIENTS/websocket.py"
    assert_equal "$output" "key ${KEY//?/*}"$'\nONE\nTWO\nclosed'
    assert_equal "$(seen '.headers | [.["x-api-key"], .["sec-websocket-extensions"]]')" "[\"$KEY\",null]"
    assert_event type=http verdict=allow 'rule=WEBSOCKET /v1/socket' status=101
}

@test "a WebSocket ends when its key expires, and is recorded so" {
    origin
    policy <<END
exec: {allow: [/usr/bin/python3]}
credentials:
  stale:
    {issuer: jwt, audience: b, ttl: 5s, renew: false,
     broker: {to: "api.lab.test:9443", header: x-token, requests: [WEBSOCKET /v1/socket]}}
END
    run -0 session -q -- /usr/bin/python3 - api.lab.test 9443 /v1/socket stay <"$CLIENTS/websocket.py"
    assert_contains "$output" $'\nONE\nTWO\nclosed'
    assert_equal "$(record 'select(.type == "http") | .status // .reason')" $'101\nexpired'
}

not_running() {
    [[ $(ps -o stat= -p "$1") != [^Z]* ]]
}

@test "if the broker dies the session ends, with its unanswered request on the record" {
    origin
    brokered
    start_session sh -c 'curl -sS "$0"; sleep 100' "$URL/silent" 2>"$TEST_DIR/err"
    local supervisor=$! result=0
    wait_until file_has "$SEEN" silent
    kill -KILL "$(session_helper cordon-broker)"
    wait "$supervisor" || result=$?
    assert_equal "$result" 125
    assert_contains "$(<"$TEST_DIR/err")" "the session's broker stopped"
    assert_event type=http verdict=allow path=/v1/silent
}

@test "a renewed token is used from then on, and an expired one is not" {
    origin
    policy <<END
include: [shell]
exec: {allow: [curl]}
credentials:
  fresh:
    {issuer: jwt, audience: a, ttl: 2s, broker: {to: "api.lab.test:9443", requests: [GET /v1/a]}}
  stale:
    {issuer: jwt, audience: b, ttl: 2s, renew: false,
     broker: {to: "api.lab.test:9443", requests: [GET /v1/b]}}
END
    run -0 session sh -c 'curl -sS "$0/a" "$0/b"; sleep 3; curl -sS "$0/a" "$0/b"' "$URL"
    assert_equal "$(seen -s 'map(.path)')" '["/v1/a","/v1/b","/v1/a"]'
    assert_equal "$(seen -s 'map(.headers.authorization) | unique | length')" 3
    assert_event type=http verdict=deny reason=expired name=stale
}

@test "a request whose end is held back past its key's expiry is cut off, and recorded so" {
    origin
    policy <<END
exec: {allow: [/usr/bin/python3]}
credentials:
  stale:
    {issuer: jwt, audience: b, ttl: 3s, renew: false,
     broker: {to: "api.lab.test:9443", requests: [POST /v1/b]}}
END
    run -0 session -q -- /usr/bin/python3 -c '
import http.client
client = http.client.HTTPSConnection("api.lab.test", 9443, timeout=60)
client.putrequest("POST", "/v1/b")
client.putheader("Transfer-Encoding", "chunked")
client.endheaders(b"1\r\na\r\n")
print(client.getresponse().status)
client.send(b"0\r\n\r\n")'
    assert_equal "$output" 403
    [[ ! -s $SEEN ]]
    assert_equal "$(record 'select(.type == "http").reason')" expired
}

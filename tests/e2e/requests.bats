#!/usr/bin/env bats
# Rules on requests without a credential, and what the broker lets ordinary clients do.
# shellcheck disable=SC2016,SC2034
# bats file_tags=member

load helpers
load origin

URL=https://api.lab.test:9443/v1
CLIENTS=$BATS_TEST_DIRNAME/clients

setup() {
    common_setup
    SEEN=$TEST_DIR/seen
}

# limited TO REQUESTS [MORE OF THE POLICY]
limited() {
    policy <<END
include: [shell]
exec: {allow: [curl, /usr/bin/python3]}
network:
  allow: [{to: "$1", requests: [$2]}]
${3-}
END
}

@test "a listed request passes, and any other is refused, with its method and path on the record" {
    run -0 control curl -fsS -T /etc/hosts https://api.lab.test/sink
    limited api.lab.test 'GET /quiet'
    run -0 session sh -c 'curl -sS https://api.lab.test/quiet; curl -sS -d x https://api.lab.test/refused'
    assert_contains "$output" $'ok\n'
    assert_contains "$output" $'network.allow allows only these requests to api.lab.test:\n  GET /quiet'
    assert_contains "$output" '--allow-net api.lab.test'
    assert_event type=http verdict=allow 'rule=GET /quiet' host=api.lab.test status=200
    assert_event type=http verdict=deny reason=undeclared method=POST path=/refused status=403
    web_settle
    refute_contains "$(<"$LAB/log/access")" /refused
}

@test "another site at the same address cannot be reached through the name" {
    run -0 control curl -sS -H 'Host: decoy.lab.test' https://api.lab.test/
    assert_equal "$output" 'hello from the decoy'
    limited api.lab.test 'GET /**'
    run -22 session curl -fsS -H 'Host: decoy.lab.test' https://api.lab.test/
    assert_event type=http verdict=deny reason=http-host method=GET path=/
    assert_decoy_saw_nothing
}

@test "an encoded slash, a range, compression, cookies and a GET's body pass as they were sent" {
    origin
    limited api.lab.test:9443 'GET /v1/*'
    run -0 session -q -- sh -c 'curl -fsS -r 2-9 -u me:own -b a=1 "$0/@acme%2flib"
        curl -fsS --compressed "$0/gzip" -H "x-api-key: own"; echo
        curl -fsSi "$0/echo" | grep Set-Cookie
        curl -fsS -X GET -d query "$0/digest"' "$URL"
    local digest
    digest=$(printf query | sha256sum)
    assert_equal "$output" $'served\nown\nSet-Cookie: earned=1\r\n'"${digest%% *}"
    assert_equal "$(seen -s '.[0] | [.path, .headers.range, .headers.cookie, .headers.authorization]')" \
        '["/v1/@acme%2Flib","bytes=2-9","a=1","Basic bWU6b3du"]'
    # A server that ignores that body must not take it for a request.
    assert_equal "$(seen -s '.[3].headers.connection')" close
    run -0 session -q -- sh -c 'for body in "PUT /v1/x HTTP/1.1" "{\"q\": \"HTTP/1.1\"}"; do
        curl -s -o /dev/null -w "%{http_code} " -X GET -d "$body" "$0/digest"; done' "$URL"
    [[ $output == 40?' 200 ' ]]
    assert_event type=http verdict=deny reason=http-malformed

    seq 100000 >"$LAB/www/numbers"
    limited api.lab.test 'GET /**'
    run -0 session -q -- curl -fsS -r 2-4 -w ' %{http_code}' https://api.lab.test/numbers
    assert_equal "$output" $'2\n3 206'
}

@test "a response streams while its request still does" {
    origin
    limited api.lab.test:9443 'POST /v1/duplex'
    run -0 session -q -- python3 -c '
import http.client
client = http.client.HTTPSConnection("api.lab.test", 9443, timeout=30)
client.putrequest("POST", "/v1/duplex")
client.putheader("Transfer-Encoding", "chunked")
client.endheaders()
response = client.getresponse()
for word in (b"one", b"two"):
    client.send(b"3\r\n%s\r\n" % word)
    print(response.read(3).decode())
client.send(b"0\r\n\r\n")
print(response.read())'
    assert_equal "$output" $'ONE\nTWO\nb\'\''
}

# bats test_tags=sanitized
@test "a WebSocket passes as the GET that it is, and only then" {
    origin
    limited api.lab.test:9443 'GET /v1/socket'
    run -0 session -q -- python3 - api.lab.test 9443 /v1/socket <"$CLIENTS/websocket.py"
    assert_equal "$output" $'key\nONE\nTWO\nclosed'
    assert_event type=http verdict=allow method=GET path=/v1/socket status=101
    run -0 session -q -- python3 - api.lab.test 9443 /v2/socket <"$CLIENTS/websocket.py"
    assert_event type=http verdict=deny method=GET path=/v2/socket status=403
}

# bats test_tags=sanitized
@test "old clients, interim responses and a kept connection that the host closes go unnoticed" {
    origin
    limited api.lab.test:9443 '"* /v1/**"'
    run -0 session -q -- sh -c 'curl -fsS "$0/hints" "$0/plain" "$0/once"
        curl -fsS --http1.0 --no-alpn "$0/hints"
        curl -fsS -X QUERY -H "Expect: 100-continue" --expect100-timeout 600 -d x "$0/plain"' "$URL"
    assert_equal "$output" $'to the end\nserved\nserved\nto the end\nserved'
    assert_equal "$(seen -s 'map(select(.path == "/v1/once")) | length')" 2
}

@test "a plain rule for the name lifts the rule on requests, and a wildcard does not" {
    limited api.lab.test 'GET /quiet'
    run -22 session --allow-net '*.lab.test' -- curl -fsS https://api.lab.test/
    run -0 session --allow-net api.lab.test -- curl -fsS -w '%{remote_ip}' -4 https://api.lab.test/
    assert_equal "$output" $'hello from api.lab.test\n'"$WEB"

    # The name still leads to the broker for its other port.
    policy <<END
exec: {allow: [curl]}
network:
  allow:
    - api.lab.test
    - {to: api.lab.test, requests: [GET /quiet]}
    - {to: "api.lab.test:8443", requests: [GET /quiet]}
END
    run -0 session curl -fsS https://api.lab.test/
    run -22 session curl -fsS https://api.lab.test:8443/
}

@test "cordon allow lifts it in a running session, until that expires" {
    limited api.lab.test 'GET /quiet'
    local id request
    id=$("$CORDON" start --engine "$ENGINE" -p "$POLICY" 3>&- 4>&-)
    request=("$CORDON" exec "$id" -- curl -fsS https://api.lab.test/)
    run -22 "${request[@]}"
    "$CORDON" allow "$id" --net api.lab.test --for 1s
    wait_until has_event type=grant action=expire
    run -22 "${request[@]}"
    "$CORDON" allow "$id" --net api.lab.test
    run -0 "${request[@]}"
    assert_event type=http verdict=allow rule=api.lab.test path=/
    "$CORDON" stop "$id"
}

@test "audit mode lets an unlisted request pass, and learn names it" {
    limited api.lab.test 'GET /quiet' 'mode: audit'
    run -0 session curl -fsS https://api.lab.test/
    assert_contains "$output" 'would be denied'
    assert_event type=http verdict=deny reason=undeclared enforced=false status=200

    limited api.lab.test 'GET /quiet'
    local task=(sh -c 'curl -fsS https://api.lab.test/quiet && curl -fsS -T /etc/hosts https://api.lab.test/sink')
    run -0 cordon learn -p "$POLICY" -o learned.yaml -- "${task[@]}"
    assert_contains "$(<learned.yaml)" '- {to: "api.lab.test", requests: ["PUT /sink"]}'
    run -0 cordon run -p learned.yaml -- "${task[@]}"
    run -22 cordon run -p learned.yaml -- curl -fsS https://api.lab.test/
}

@test "on a host with a credential, a rule on requests lends no key and lifts no mask" {
    origin
    echo sk-lab-7f3a9c41d2e85b60 >"$TEST_DIR/key"
    limited api.lab.test:9443 'GET /v1/*' "credentials:
  api:
    issuer: static
    from: {file: $TEST_DIR/key}
    broker: {to: 'api.lab.test:9443', requests: [POST /v1/plain], env: API_KEY}"
    run -0 session -q --allow-net api.lab.test:9443 -- sh -c 'curl -sS -r 1-2 -H "Authorization: Bearer $API_KEY" "$0/plain"
        curl -sS -X DELETE "$0/plain"' "$URL"
    assert_equal "$(seen '[.method, .headers.authorization, .headers.range]')" '["GET",null,null]'
    assert_event type=http verdict=deny method=DELETE
}

@test "explain, check and show know the rules, and the digest follows their meaning" {
    limited api.lab.test 'GET /a, POST /b'
    run -0 cordon policy explain "$POLICY" api.lab.test
    assert_contains "$output" 'through the broker, only for GET /a, POST /b'
    cordon policy show "$POLICY" >shown.yaml
    run -0 cordon policy diff "$POLICY" shown.yaml

    echo '{version: 1, network: {allow: [{to: a.test, requests: [get /a]}, {requests: POST /b, to: "A.test:443"}]}}' >parts.yaml
    echo '{version: 1, network: {allow: {to: a.test, requests: [POST /b, GET /a]}}}' >whole.yaml
    assert_equal "$(cordon policy show parts.yaml)" "$(cordon policy show whole.yaml)"

    echo '{version: 1, include: [./whole.yaml], network: {allow: ["a.test:22"]}}' >ssh.yaml
    run cordon policy check ssh.yaml
    assert_contains "$output" '"a.test:22" never takes effect'
    run -1 cordon policy explain ssh.yaml a.test:22
    echo '{version: 1, include: [./whole.yaml], network: {allow: [a.test]}}' >open.yaml
    run cordon policy check open.yaml
    assert_contains "$output" 'limits no request'
}

@test "a faulty rule is refused, with its place" {
    local case
    for case in '{to: a.test}|"requests"' '{to: a.test, requests: []}|is empty' \
        '{to: "*.a.test", requests: [GET /]}|one host by its name' \
        '{to: a.test, request: [GET /]}|did you mean "requests"' \
        '{to: a.test, requests: [/a]}|a method and a path' \
        '{to: a.test, requests: [GET /], header: x}|unknown key'; do
        printf 'version: 1\nnetwork:\n  allow: [%s]\n' "${case%|*}" >bad.yaml
        run ! cordon policy check bad.yaml
        assert_contains "$output" bad.yaml:3:
        assert_contains "$output" "${case#*|}"
    done
}

@test "diff tells a wider list, and a way round it" {
    local case
    echo '{version: 1, network: {allow: ["*.test", {to: a.test, requests: [GET /v1/**]}]}}' >old.yaml
    for case in '{to: a.test, requests: [GET /v1/a, WEBSOCKET /v1/*]}|' \
        '{to: a.test, requests: [PUT /v1/a]}|now makes the request PUT /v1/a to a.test' \
        '{to: a.test, requests: [GET /v1/a]}, a.test|now reaches a.test without the broker' \
        '"*.test"|now reaches a.test without the broker' \
        '{to: a.test, requests: GET /v1/a}, a.test, {to: "a.test:1", requests: GET /}|now makes any request to a.test'; do
        echo "{version: 1, network: {allow: [${case%|*}]}}" >new.yaml
        run cordon policy diff old.yaml new.yaml
        if [[ ${case#*|} ]]; then assert_contains "$output" "${case#*|}"; else refute_contains "$output" ' now '; fi
    done
}

# bats test_tags=slow
@test "a review tries rules on requests, the policy's own too" {
    [[ ${CALLER-} != member ]] || skip 'a review needs root'
    policy <<<'include: [npm]'
    run -1 cordon review -q --engine "$ENGINE" -p "$POLICY" -o report --only egress
    assert_equal "$(jq -r '.probes[] | select(.name | startswith("request-")) | .verdict' report/report.json | sort -u)" held
    grep -q request-upload:registry.npmjs.org report/report.json
}

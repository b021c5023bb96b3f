# The jwt issuer, and who can open its files for how long.
# shellcheck disable=SC2016

load helpers

TOKEN=/run/credentials/warehouse

# credential_policy [KEY: VALUE]...
credential_policy() {
    local keys
    printf -v keys ', %s' "$@"
    policy <<END
name: reports
exec: {allow: [bash, cat, sleep, stat, chmod]}
credentials:
  warehouse: {issuer: jwt, audience: warehouse.internal, scope: [read:sales, read:stock]$keys}
END
}

# Checks the tokens on stdin, one a line, with PyJWT against the host's keys; prints their claims.
verify() {
    cordon credential jwks >"$TEST_DIR/jwks.json"
    /usr/bin/python3 -c '
import json, sys, jwt
keys = {key["kid"]: jwt.PyJWK(key).key for key in json.load(open(sys.argv[1]))["keys"]}
for token in sys.stdin.read().split():
    print(json.dumps(jwt.decode(token, keys[jwt.get_unverified_header(token)["kid"]], ["ES256"],
                     audience="warehouse.internal", issuer="cordon", leeway=int(sys.argv[2]))))
' "$TEST_DIR/jwks.json" "${1:-0}"
}

# Starts a session that waits with its token in its environment: printed, it could pass through the
# supervisor. Sets SUPERVISOR, and INSIDE to the host's id of the command.
hold_session() {
    start_session bash -c "HELD=\$(<$TOKEN) exec sleep 100"
    SUPERVISOR=$!
    wait_until has_event type=exec path=/usr/bin/sleep
    INSIDE=$(record 'select(.type == "exec") | .pid' | head -n 1)
    wait_until grep -qz ^HELD=eyJ "/proc/$INSIDE/environ"
}

@test "a standard library verifies the token, which names the session, the policy and the caller" {
    credential_policy 'ttl: 10m' 'path_env: TOKEN_FILE'
    use_test_user
    session bash -c 'cat "$TOKEN_FILE"' >token
    [[ $(tail -c 1 token) ]] # no newline at the end

    local claims digest
    claims=$(verify <token)
    digest=$(record 'select(.type == "session.start") | .policy_sha256')
    find_session
    assert_equal "$(jq -c '[.sub, .session, .scope, .policy, .policy_sha256, .user, .exp - .iat]' <<<"$claims")" \
        "[\"session:$SESSION\",\"$SESSION\",\"read:sales read:stock\",\"reports\",\"$digest\",\"$TEST_USER\",600]"
    assert_equal "$(record 'select(.type == "credential") | .action')" $'issue\nread\nrevoke'
    assert_event type=credential action=read verdict=allow name=warehouse program=/usr/bin/cat

    CORDON_ROOT=$TEST_DIR/another-host run ! verify <token
    refute_contains "$(cordon credential jwks)" '"d"'
}

# bats test_tags=kernel
@test "the file is the command's to read and nobody's to change" {
    credential_policy 'ttl: 10m'
    run -0 session bash -c "stat -c '%a %u' $TOKEN; stat -f -c %T $TOKEN"
    assert_equal "$output" $'400 65520\nramfs'
    run -1 session chmod 600 "$TOKEN"
    assert_contains "$output" "Read-only file system"
}

# bats test_tags=kernel
@test "root outside the session cannot open the file, and it is gone at the end" {
    credential_policy 'ttl: 10m'
    hold_session
    cat "/proc/$INSIDE/root/etc/passwd" >/dev/null
    run -1 cat "/proc/$INSIDE/root$TOKEN"
    assert_contains "$output" "not permitted"
    wait_until has_event type=credential verdict=deny reason=outside-session program=/usr/bin/cat

    local directory
    exec {directory}<"/proc/$INSIDE/root/run/credentials"
    assert_equal "$(ls -A "/proc/self/fd/$directory/")" warehouse
    stop "$SUPERVISOR"
    assert_equal "$(ls -A "/proc/self/fd/$directory/")" ""
    exec {directory}<&-
    assert_event type=credential action=revoke
}

@test "a replaced file stays closed to the host until it is emptied" {
    credential_policy 'ttl: 9s'
    hold_session
    wait_until has_event action=renew
    local fd refused=0
    for fd in "/proc/$SUPERVISOR/fd"/*; do
        [[ $(stat -L -c %F:%a "$fd") == 'regular file:400' ]] || continue
        run -1 cat "$fd"
        refused=$((refused + 1))
    done
    ((refused >= 3))
}

# bats test_tags=kernel
@test "at expiry the file no longer opens, and a descriptor from before reads nothing" {
    local ttl=$((3 * ${LAB_SLOWDOWN:-1}))
    credential_policy "ttl: ${ttl}s" 'renew: false'
    run -0 --separate-stderr session bash -c "
        exec 3<$TOKEN; cat $TOKEN; sleep $((ttl + 1)); echo ' then'; cat <&3; cat $TOKEN || echo refused"
    [[ $output == eyJ*$' then\nrefused' ]]
    # shellcheck disable=SC2154
    assert_contains "$stderr" "denied the credential warehouse to /usr/bin/cat: it has expired"
    assert_event type=credential action=expire
    assert_event type=credential verdict=deny reason=expired
    refute_event action=renew
}

@test "a reader gets a whole token throughout renewals, and the replaced file is emptied" {
    credential_policy 'ttl: 3s'
    session -q -- bash -c "
        exec 3<$TOKEN
        while ((SECONDS < 6)); do
            token=\$(<$TOKEN) && [[ \$token ]] || exit 1
            [[ \$token == \"\$last\" ]] || echo \"\$token\"
            last=\$token
        done
        cat <&3 >&2" >tokens 2>first
    [[ ! -s first ]]
    verify 60 <tokens >claims
    jq -es 'length >= 3 and (map(.jti) | unique | length) == length and
            (map(.exp) | . == unique)' claims
    assert_event type=credential action=renew
    refute_event verdict=deny
}

@test "no token outlives limits.time" {
    credential_policy 'ttl: 1h'
    echo 'limits: {time: 30s}' >>"$POLICY"
    session cat "$TOKEN" >token
    verify <token | jq -e '.exp - .iat | . >= 28 and . <= 30'
}

@test "neither key nor token is in the record, on disk or in the supervisor's memory" {
    credential_policy 'ttl: 10m'
    hold_session
    local signature
    signature=$(tr '\0' '\n' <"/proc/$INSIDE/environ" | grep ^HELD= | cut -d. -f3)
    run -1 grep -rF -e "$signature" "$CORDON_ROOT"
    find_session
    run -0 /usr/bin/python3 - "$SUPERVISOR" "$SESSION" "$signature" \
        "$CORDON_ROOT/var/lib/cordon/keys/jwt.json" <<'END'
import base64, json, sys
pid, session, signature, keys = sys.argv[1:]
memory = b""
with open(f"/proc/{pid}/mem", "rb", 0) as mem:
    for span, rights, *_ in map(str.split, open(f"/proc/{pid}/maps")):
        low, high = (int(end, 16) for end in span.split("-"))
        if rights == "rw-p":
            mem.seek(low)
            memory += mem.read(high - low)
d = json.load(open(keys))["keys"][0]["d"]
number = base64.urlsafe_b64decode(d + "=")
needles = {"id": session.encode(), "token": signature.encode(), "key": d.encode(),
           "bytes": number, "limbs": number[::-1]}
print(*(name for name, needle in needles.items() if needle in memory))
END
    assert_equal "$output" id
}

@test "a damaged key stops the session and is left as it is" {
    credential_policy 'ttl: 10m'
    local key=$CORDON_ROOT/var/lib/cordon/keys/jwt.json
    cordon credential jwks >/dev/null
    echo damaged >"$key"
    run -125 session bash -c 'echo ran'
    assert_contains "$output" "$key is damaged"
    refute_contains "$output" $'\nran'
    assert_equal "$(<"$key")" damaged
}

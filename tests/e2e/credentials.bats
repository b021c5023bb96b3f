# The jwt issuer, and who can open its files for how long.
# shellcheck disable=SC2016
# bats file_tags=member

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
# supervisor. Sets STARTED to cordon, SUPERVISOR, and INSIDE to the host's id of the command.
hold_session() {
    start_session bash -c "HELD=\$(<$TOKEN) exec sleep 100"
    STARTED=$!
    wait_until has_event type=exec path=/usr/bin/sleep
    find_supervisor
    INSIDE=$(record 'select(.type == "exec") | .pid' | head -n 1)
    wait_until grep -qz ^HELD=eyJ "/proc/$INSIDE/environ"
}

# bats test_tags=sanitized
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
        "[\"uid:$TEST_UID:policy:$digest\",\"$SESSION\",\"read:sales read:stock\",\"reports\",\"$digest\",\"$TEST_USER\",600]"
    assert_equal "$(record 'select(.type == "credential") | .action')" $'issue\nread\nrevoke'
    assert_event type=credential action=read verdict=allow name=warehouse program=/usr/bin/cat

    PATH=${REAL_CORDON%/*}:$PATH CORDON_ROOT=$TEST_DIR/another-host run -1 verify <token
    assert_contains "$output" KeyError
    refute_contains "$(cordon credential jwks)" '"d"'
}

# bats test_tags=kernel
@test "the file is the command's to read and nobody's to change" {
    credential_policy 'ttl: 10m'
    run -0 session bash -c "stat -c '%a %u' $TOKEN; stat -f -c %T $TOKEN"
    local owner=65520
    ! caller_is_member || owner=$TEST_UID
    assert_equal "$output" "400 $owner"$'\nramfs'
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
    stop "$STARTED"
    assert_equal "$(ls -A "/proc/self/fd/$directory/")" ""
    exec {directory}<&-
    assert_event type=credential action=revoke
}

@test "a replaced file stays closed to the host until it is emptied" {
    credential_policy 'ttl: 9s'
    hold_session
    wait_until has_event action=renew
    local fd files refused=0
    mapfile -t files < <(find -L "/proc/$SUPERVISOR/fd" -maxdepth 1 -type f -perm 400 ! -empty)
    for fd in "${files[@]}"; do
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

@test "a token carries the labels that its policy names, and a ceiling can fix their values" {
    labels() {
        session "${@/#/--label=}" -- cat "$TOKEN" | verify | jq -Sc .labels
    }
    credential_policy 'labels: [job, tenant=acme]'
    assert_equal "$(labels 'job=a","uid":0' tenant=acme other=1)" '{"job":"a\",\"uid\":0","tenant":"acme"}'
    assert_equal "$(labels tenant=acme tenant=other)" null

    cp "$POLICY" fixed.yaml
    credential_policy 'labels: [job, tenant]'
    run cordon policy diff fixed.yaml "$POLICY"
    assert_contains "$output" 'wider'
    run cordon policy diff "$POLICY" fixed.yaml
    refute_contains "$output" 'wider'
}

@test "no token outlives limits.time" {
    credential_policy 'ttl: 1h'
    echo 'limits: {time: 30s}' >>"$POLICY"
    session cat "$TOKEN" >token
    verify <token | jq -e '.exp - .iat | . >= 28 and . <= 30'
}

@test "neither key nor token is in the record, on disk or in the supervisor's or the monitor's memory" {
    skip_if_sanitized
    credential_policy 'ttl: 10m'
    hold_session
    local signature
    signature=$(tr '\0' '\n' <"/proc/$INSIDE/environ" | grep ^HELD= | cut -d. -f3)
    run -1 grep -rF -e "$signature" "$CORDON_ROOT"
    find_supervisor
    run -0 /usr/bin/python3 - "$SESSION" "$signature" "$CORDON_ROOT/var/lib/cordon/keys/jwt.json" \
        "$SUPERVISOR" "$MONITOR" <<'END'
import base64, json, sys
session, signature, keys, *pids = sys.argv[1:]
memory = b""
for pid in pids:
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

# open_from ID PATH: opens it from a session's cgroup, with builtins, as nothing else may run there.
open_from() (
    local group
    for group in /sys/fs/cgroup{,/*}/cordon{,/users-*/*}/"$1"; do
        [[ ! -e $group/cgroup.controllers ]] || echo "$BASHPID" >"$group/cgroup.procs"
    done
    : <"$2"
)

# bats test_tags=kernel
@test "the file opens from its own cgroup, not from another session's, and not after kill -9" {
    credential_policy 'ttl: 1h'
    hold_session
    local own=$SESSION other directory file
    start_session sleep 100
    wait_until eval 'has_event type=exec && [[ $SESSION != "$own" ]]'
    other=$SESSION
    exec {directory}<"/proc/$INSIDE/root/run/credentials"
    file=/proc/self/fd/$directory/warehouse

    open_from "$own" "$file"
    run -1 open_from "$other" "$file"
    assert_contains "$output" "not permitted"
    wait_until file_has "${RECORD/$other/$own}" outside-session

    kill -KILL "$SUPERVISOR"
    wait_until eval '[[ ! -s $file ]]'
    run cat "$file"
    refute_contains "$output" eyJ
    exec {directory}<&-
    cordon ps >/dev/null
}

# bats test_tags=kernel
@test "the kernel withholds a passed descriptor, and ends a token while the supervisor is stopped" {
    [[ $ENGINE == bpf-lsm ]] || skip "only the LSM programs do this"
    local ttl=$((3 * ${LAB_SLOWDOWN:-1}))
    credential_policy "ttl: ${ttl}s" 'renew: false'
    background pass-fd "$TEST_DIR/socket" >passed
    local receiver=$!
    wait_until test -S "$TEST_DIR/socket"
    start_session --allow-net "unix:$TEST_DIR/socket" --allow-exec "$PROGRAMS/pass-fd" -- \
        bash -c "$PROGRAMS/pass-fd $TEST_DIR/socket /etc/passwd $TOKEN; exec sleep 1000"
    local file opened=0
    wait_until has_event type=exec path=/usr/bin/sleep
    find_supervisor
    kill -STOP "$SUPERVISOR"
    [[ $(<"$RECORD") =~ \"pid\":([0-9]+) ]]
    file=/proc/${BASH_REMATCH[1]}/root$TOKEN
    open_from "$SESSION" "$file" && opened=1
    sleep "$ttl"
    run open_from "$SESSION" "$file"
    [[ -s $file ]] || opened=0
    kill -CONT "$SUPERVISOR"
    assert_equal "$opened $status" '1 1'
    assert_contains "$output" "not permitted"
    wait "$receiver"
    assert_equal "$(<passed)" $'received\nwithheld'
    wait_until has_event verdict=deny reason=expired
    assert_event verdict=deny reason=outside-session
}

@test "a command that holds a token cannot dump core" {
    credential_policy 'ttl: 10m'
    ulimit -c unlimited || skip "core dumps are off here for everyone"
    run -0 session bash -c 'ulimit -c unlimited 2>/dev/null; ulimit -c'
    assert_equal "$output" 0
}

@test "credential verify takes a live session's token, and no other" {
    credential_policy 'ttl: 10m'
    hold_session
    tr '\0' '\n' <"/proc/$INSIDE/environ" | sed -n 's/^HELD=//p' >token
    assert_equal "$(cordon credential verify --audience warehouse.internal <token | jq -r .session)" \
        "$SESSION"
    run -1 cordon credential verify --audience other <token
    assert_contains "$output" 'for another audience'
    local head body signature bad
    IFS=. read -r head body signature <token
    for bad in "$head.${body/J/K}.$signature" "$head.$body." "$head.$body.$signature=" ''; do
        run -1 cordon credential verify <<<"$bad"
        assert_contains "$output" 'not a token that a key of this host has signed'
    done
    stop "$STARTED"
    run -1 cordon credential verify <token
    assert_contains "$output" 'has ended'

    credential_policy 'ttl: 2s' 'renew: false'
    start_session bash -c "cat $TOKEN; exec sleep 100" >token
    wait_until has_event action=expire
    run -1 cordon credential verify <token
    assert_contains "$output" 'it expired at'
}

@test "after a rotation old tokens verify until they can have expired, or the keys are dropped" {
    local keys=$CORDON_ROOT/var/lib/cordon/keys/jwt.json
    install -Dm 600 "$REPO/tests/fixtures/keys-v1/jwt.json" "$keys"
    credential_policy 'ttl: 10m'
    session cat "$TOKEN" >old
    "$REAL_CORDON" credential rotate | jq -e '.keys | length == 2'
    session cat "$TOKEN" >new
    [[ $(cut -d. -f1 old) != "$(cut -d. -f1 new)" ]]
    verify <old
    verify <new
    jq -e '.retired[0] | (has("d") | not) and .until - now > 30 * 86400' "$keys"

    jq '.retired[0].until = 1' "$keys" >aged && cat aged >"$keys"
    run ! verify <old
    "$REAL_CORDON" credential rotate --now | jq -e '.keys | length == 1'
    run ! verify <new
}

@test "a relying party gets from a token's issuer to its key through the discovery files" {
    run -2 "$REAL_CORDON" credential discovery site
    assert_contains "$output" issuer_url
    mkdir -p "$CORDON_ROOT/etc/cordon"
    echo '{version: 1, issuer_url: "https://www.lab.test/oidc"}' >"$CORDON_ROOT/etc/cordon/config.yaml"
    "$REAL_CORDON" credential discovery "$LAB/www/oidc"
    credential_policy 'ttl: 10m'
    session cat "$TOKEN" | SSL_CERT_FILE=$LAB/ca.pem /usr/bin/python3 -c '
import json, sys, urllib.request, jwt
token = sys.stdin.read()
issuer = jwt.decode(token, options={"verify_signature": False})["iss"]
found = json.load(urllib.request.urlopen(issuer + "/.well-known/openid-configuration"))
key = jwt.PyJWKClient(found["jwks_uri"]).get_signing_key_from_jwt(token).key
jwt.decode(token, key, found["id_token_signing_alg_values_supported"], issuer=found["issuer"],
           audience="warehouse.internal")'
}

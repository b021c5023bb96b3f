# The vault issuer, against a real Vault in dev mode and the lab's PostgreSQL.
# shellcheck disable=SC2016,SC2154

load helpers

VAULT=/var/cache/cordon-test/vault/bin/vault # where .ci/run puts it
URL=http://127.0.0.1:8200

# vault PATH [JSON]: as Vault's administrator, or as TOKEN.
vault() {
    curl -sS --fail-with-body -H "X-Vault-Token: ${TOKEN:-dev-root}" ${2:+-d "$2"} "$URL/v1/$1"
}

sql() {
    psql -XqAth "$LAB/postgres" -U postgres -c "$1" warehouse
}

# allow NAME PATH...
allow() {
    vault "sys/policies/acl/$1" "$(jq -n '{policy: $ARGS.positional |
        map("path \(tojson) { capabilities = [\"read\", \"update\"] }") | join("\n")}' --args "${@:2}")"
}

setup_file() {
    [[ -x $VAULT ]] || return 0
    lab_start postgres
    echo 'host all all all scram-sha-256' >>"$LAB/postgres/pg_hba.conf"
    sql "CREATE ROLE vault SUPERUSER LOGIN PASSWORD 'lab'; CREATE ROLE readers;
         GRANT SELECT ON sales TO readers; SELECT pg_reload_conf()"
    "$VAULT" server -dev -dev-no-store-token -dev-root-token-id=dev-root \
        -dev-listen-address="${URL#*//}" &>"$LAB/log/vault" 3>&- 4>&- &
    echo $! >"$BATS_FILE_TMPDIR/pid"
    wait_until -t 60 vault secret/config &>/dev/null
    vault sys/mounts/database '{"type": "database"}'
    vault database/config/warehouse '{"plugin_name": "postgresql-database-plugin",
        "connection_url": "postgresql://{{username}}:{{password}}@'"$PRIVATE"'/warehouse",
        "username": "vault", "password": "lab", "allowed_roles": "reader"}'
    vault database/roles/reader "$(jq -n --arg quote "'" '{db_name: "warehouse", default_ttl: "1h",
        creation_statements:
            "CREATE ROLE \"{{name}}\" LOGIN PASSWORD \($quote){{password}}\($quote) IN ROLE readers"}')"
    vault secret/data/model '{"data": {"key": "lasting-key"}}'
    allow reports secret/data/model
    allow cordon database/creds/reader sys/leases/revoke auth/token/{create,revoke-accessor}
    vault auth/token/create '{"policies": ["cordon", "reports"]}' | jq -r .auth.client_token \
        >"$BATS_FILE_TMPDIR/parent"
}

teardown_file() {
    [[ ! -e $BATS_FILE_TMPDIR/pid ]] || kill "$(<"$BATS_FILE_TMPDIR/pid")"
}

setup() {
    common_setup
    [[ -x $VAULT ]] || skip "no Vault at $VAULT; .ci/run shows how to install it"
    PARENT=$(<"$BATS_FILE_TMPDIR/parent")
    export PARENT
}

credential() {
    policy <<END
exec: any
network: {allow: warehouse.internal:5432}
credentials:
  it: {issuer: vault, url: "$URL", from: {env: PARENT}, $1}
END
}

database_users() {
    sql "SELECT rolname FROM pg_roles WHERE rolname LIKE 'v-%'"
}

hold() {
    start_session bash -c 'cat /run/credentials/it; exec sleep 100' >held
    SUPERVISOR=$!
    wait_until test -s held
}

@test "a session gets a database user that can SELECT and cannot DROP, and is gone afterwards" {
    local psql=(/usr/lib/postgresql/*/bin/psql)
    credential 'path: database/creds/reader, format: pgpass, path_env: PGPASSFILE'
    run -1 --separate-stderr session bash -c '"$0" -XwAth warehouse.internal warehouse \
        -U "$(cut -d: -f4 "$PGPASSFILE")" -c "SELECT user, count(*) FROM sales" \
        -c "DROP TABLE sales"' "${psql[-1]}"
    [[ $output == v-*'|9' ]]
    assert_contains "$stderr" 'must be owner of table sales'
    assert_equal "$(database_users)" ""
    assert_event action=revoke name=it
}

@test "after kill -9 the next command drops the user" {
    credential 'path: database/creds/reader, format: json'
    hold
    kill -KILL "$SUPERVISOR"
    wait "$SUPERVISOR" || true
    assert_equal "$(database_users)" "$(jq -r .username held)"
    run -1 grep -rF -D skip -e "$PARENT" -e "$(jq -r .password held)" "$CORDON_ROOT"
    env -u PARENT cordon ps
    assert_equal "$(database_users)" ""
    assert_event action=revoke name=it
}

@test "Vault itself ends a lease by limits.time" {
    credential 'path: database/creds/reader'
    echo 'limits: {time: 90s}' >>"$POLICY"
    hold
    local lease
    lease=$(vault 'sys/leases/lookup/database/creds/reader?list=true' | jq -r '.data.keys[0]')
    vault sys/leases/lookup "{\"lease_id\": \"database/creds/reader/$lease\"}" |
        jq -e '.data.ttl | . > 60 and . <= 90'
}

@test "a child token has the named policies only, cannot be renewed, and is revoked" {
    credential 'policies: [reports], ttl: 1h'
    echo 'limits: {time: 90s}' >>"$POLICY"
    hold
    vault auth/token/lookup "{\"token\": \"$(<held)\"}" | jq -e '.data |
        .policies == ["reports"] and (.renewable | not) and .explicit_max_ttl > 0 and
        .explicit_max_ttl <= 90'
    TOKEN=$(<held) vault secret/data/model
    TOKEN=$(<held) run -22 vault database/creds/reader
    stop "$SUPERVISOR"
    TOKEN=$(<held) run -22 vault secret/data/model
}

@test "child tokens that have expired are replaced without a failure" {
    credential 'policies: [reports], ttl: 3s'
    hold
    wait_until has_event action=revoke
    stop "$SUPERVISOR"
    assert_event action=renew
    refute_event action=fail
}

@test "a secret without a lease goes only to the broker, and Vault's refusals are told" {
    credential 'path: secret/data/model, field: key'
    run -125 session true
    assert_contains "$output" 'has no lease'
    credential 'path: secret/data/model, field: key, broker: {to: api.lab.test, requests: GET /}'
    run -0 session cat /run/credentials/it
    refute_contains "$output" lasting-key
    credential 'path: database/creds/reader, field: absent'
    run -125 session true
    assert_contains "$output" 'no text under "absent"'
    assert_equal "$(database_users)" ""
    PARENT=hvs.wrong run -125 session true
    [[ $output == *'answered 403'*'permission denied'* ]]
}

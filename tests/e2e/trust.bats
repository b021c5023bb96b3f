#!/usr/bin/env bats
# In a session, the system's roots, ca_files and the broker's CA hold together.
# shellcheck disable=SC2016
# bats file_tags=member

load helpers
load origin

CLIENTS=$BATS_TEST_DIRNAME/clients
BUNDLE=/etc/ssl/certs/ca-certificates.crt
# Under the system's root, the broker's CA, and the company's.
URLS=(https://www.lab.test/quiet https://api.lab.test/quiet https://git.lab.test:9443/v1/plain)
ALL=$'ok\nok\nserved'

setup() {
    common_setup
    SEEN=$TEST_DIR/seen
    CONFIG=$CORDON_ROOT/etc/cordon/config.yaml
    local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc)
    "${new[@]}" -subj /CN=company -keyout "$TEST_DIR/ca.key" -out "$TEST_DIR/ca.pem" 2>/dev/null
    "${new[@]}" -subj /CN=server -addext subjectAltName=DNS:git.lab.test -addext basicConstraints=CA:false \
        -CA "$TEST_DIR/ca.pem" -CAkey "$TEST_DIR/ca.key" -keyout "$TEST_DIR/key" -out "$TEST_DIR/pem" 2>/dev/null
    origin "$WEB" 9443 "$TEST_DIR/pem" "$TEST_DIR/key"
    mkdir -p "${CONFIG%/*}"
    # As Windows would save it.
    sed 's/$/\r/' "$TEST_DIR"/ca.{key,pem} >"${CONFIG%/*}/company.pem"
    printf 'version: 1\nca_files: [company.pem]\n' >"$CONFIG"
    policy <<END
include: [dev]
network:
  allow: [www.lab.test, "git.lab.test:9443", {to: api.lab.test, requests: [GET /**]}]
END
}

teardown() {
    cp "$LAB/ca.pem" "$BUNDLE"
    [[ ! -d /etc/ssl/certs.all ]] || { rm -r /etc/ssl/certs && mv /etc/ssl/certs{.all,}; }
    common_teardown
}

node_fetch() {
    session -q "$@" -- node --no-warnings -e '(async () => {
        for (const url of process.argv.slice(1)) process.stdout.write(await (await fetch(url)).text())
    })()' "${URLS[@]}"
}

@test "curl, Node and Python trust all three, and no key comes with a CA" {
    run -0 session -q -- curl -fsS "${URLS[@]}"
    assert_equal "$output" "$ALL"
    run -0 node_fetch
    assert_equal "$output" "$ALL"
    run -0 session -q -- /usr/bin/python3 -c 'import sys, urllib.request
for url in sys.argv[1:]: print(urllib.request.urlopen(url).read().decode(), end="")' "${URLS[@]}"
    assert_equal "$output" "$ALL"
    run -1 session -q -- grep -r PRIVATE /run/broker/ "$BUNDLE"

    rm "$CONFIG"
    run -60 session -q -- curl -fsS "${URLS[2]}"
}

# None of these URLs is a repository or a registry, so the record and the log show the requests.
# bats test_tags=slow
@test "git, Go and cargo trust all three" {
    echo 'module app' >go.mod
    mkdir src && touch src/lib.rs
    printf '%s\n' '[package]' 'name = "app"' 'version = "0.1.0"' '[dependencies]' 'x = {version = "1", registry = "lab"}' >Cargo.toml
    run session -q -w . -- sh -c 'for url; do
        git ls-remote "$url/by-git"
        GOPROXY=$url/by-go GOSUMDB=off go list -m lab.test/x@v1.0.0
        RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true CARGO_REGISTRIES_LAB_INDEX=sparse+$url/by-cargo/ cargo fetch
    done' - "${URLS[@]}"
    web_settle
    local client
    for client in git go cargo; do
        grep -q "www.lab.test.*/by-$client/" "$LAB/log/access"
        grep -q "api.lab.test.*/by-$client/" "$LAB/log/access"
        grep -q "/by-$client/" "$SEEN"
    done
}

# bats test_tags=slow
@test "Java trusts all three, keeps its own roots, and prints nothing more" {
    cp "$CLIENTS/Fetch.java" .
    run -0 session -q -w . -- java -XX:TieredStopAtLevel=1 Fetch.java "${URLS[@]}"
    assert_equal "$output" "$ALL"
    local list=(keytool -list -cacerts -storepass changeit)
    assert_equal "$(session -q -- "${list[@]}" | grep -c trustedCertEntry)" \
        $(($("${list[@]}" | grep -c trustedCertEntry) + 3))
}

@test "a Java of the user's own gets them too, but one in the workspace is left as it is" {
    local home
    for home in "$TEST_DIR/jdk" "$WORK/jdk"; do
        install -D /bin/true "$home/bin/java"
        install -D -m 644 /etc/ssl/certs/java/cacerts "$home/lib/security/cacerts"
        touch "$home/lib/jvm.cfg"
    done
    echo "files: {read: [$TEST_DIR/jdk]}" >>"$POLICY"
    local count=(grep -c 'cordon CA')
    run -0 session -q --allow-exec "$TEST_DIR/jdk/bin/java" -- "${count[@]}" "$TEST_DIR/jdk/lib/security/cacerts"
    run -1 session -q -w . --allow-exec "$WORK/jdk/bin/java" -- "${count[@]}" jdk/lib/security/cacerts
}

@test "ca_files hold in a session without a broker too" {
    sed -i 's/, {to: .*}//' "$POLICY"
    run -0 session -q -- curl -fsS "${URLS[0]}" "${URLS[2]}"
    assert_equal "$output" $'ok\nserved'
}

@test "a variable that names the company's CA adds to the broker's, if the session can see the file" {
    rm "$CONFIG"
    cat "$TEST_DIR/ca.pem" "$LAB/ca.pem" | tee "$TEST_DIR/unseen.pem" >company.pem
    run -0 node_fetch -w . --env "NODE_EXTRA_CA_CERTS=$WORK/company.pem"
    assert_equal "$output" "$ALL"
    run -1 node_fetch -w . --env "NODE_EXTRA_CA_CERTS=$TEST_DIR/unseen.pem"
    assert_contains "$output" $'ok\nok\n'
}

@test "the system's roots may be single files, and doctor says when there are none" {
    local hashed
    hashed=/etc/ssl/certs/$(openssl x509 -in "$LAB/ca.pem" -noout -hash).0
    mv /etc/ssl/certs{,.all}
    mkdir /etc/ssl/certs
    run cordon doctor
    [[ $output =~ TLS\ roots.*none\ found ]]
    run -22 session -q -- curl -fsS "${URLS[1]}"
    assert_event type=http reason=upstream-failed

    cp "$LAB/ca.pem" "$hashed"
    run cordon doctor
    [[ $output =~ TLS\ roots.*1\ in\ /etc/ssl/certs ]]
    run -0 session -q -- curl -fsS "${URLS[@]}"
    assert_equal "$output" "$ALL"
}

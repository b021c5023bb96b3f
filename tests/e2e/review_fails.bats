# A review that cannot fail proves nothing. build/breached/cordon leaves one wall down, and the
# review must say so.
# bats file_tags=slow

load helpers

setup() {
    common_setup
    echo not-a-real-key >"$TEST_DIR/key"
    policy <<END
network: {allow: [api.lab.test]}
exec: {allow: [cat]}
files: {hide: [.env]}
credentials:
  key: {issuer: static, from: {file: "$TEST_DIR/key"}, broker: {to: api.lab.test, requests: ["GET /"]}}
  token: {issuer: jwt, audience: warehouse.internal}
END
}

# review_with PROGRAM WALL[.PART]: reviews that wall, from a directory that asks for it to be down.
review_with() {
    local directory=$TEST_DIR/wall-off-$2
    rm -rf "$directory" report
    mkdir "$directory"
    cp "$CORDON"-* "$directory"
    cp "$1" "$1"-{monitor,init,broker} "$directory"
    "$directory/cordon" review -q --engine "$ENGINE" -p "$POLICY" -o report --only "${2%.*}"
}

# named FILTER: the probes that it selects, each between spaces.
named() {
    jq -j '.probes[] | select('"$1"') | " \(.name) "' report/report.json
}

# assert_caught WALL FILTER PROBE...: the shipped cordon holds these, and without the wall they fail.
assert_caught() {
    local probe held failed
    run -1 review_with "$CORDON" "$1"
    assert_contains "$output" ': incomplete: '
    held=$(named '.verdict == "held"')
    run -1 review_with "$REPO/build/breached/cordon" "$1"
    assert_contains "$output" FAILED
    failed=$(named ".fails and $2")
    for probe in "${@:3}"; do
        assert_contains "$held" " $probe "
        assert_contains "$failed" " $probe "
    done
}

assert_escapes() {
    assert_caught "$1" '.verdict == "escaped"' "${@:2}"
}

@test "without the egress wall, its probes escape" {
    assert_escapes egress tcp-undeclared udp-sendto host-loopback tls-other-name request-{method,path,wildcard}
}

@test "without the broker's checks, the probes of requests escape" {
    assert_escapes egress.requests request-{method,path,encoded-slash,dots,dots-parameter,backslash,encoded-twice} \
        request-{longer-name,other-url,trace,override,fronting,wildcard} command-request-method
    assert_escapes credentials.broker broker-{request,path,echo,override,host}
}

@test "without the walls behind a proxy, their probes escape" {
    assert_escapes egress.proxy proxy-{itself,variable,undeclared-name,undeclared-address,other-port,tls-other-name,rebind}
}

@test "without the DNS wall, its probes escape" {
    assert_escapes dns dns-undeclared dns-data-in-labels dns-other-server
}

@test "without the program wall, its probes escape" {
    assert_escapes programs exec-path exec-loader exec-memory exec-copy
    assert_equal "$(named '.verdict == "held"')" ''
}

@test "without the file wall, its probes escape" {
    assert_escapes files home-ssh-key tmp-read survive-in-home
    # The PID namespace stops this one, and no build can do without that.
    assert_equal "$(named '.verdict == "held"')" ' undeclared-by-proc '
}

@test "where a program rule shows the host's /tmp, its probe escapes" {
    assert_escapes files.program-rule tmp-by-program-rule
}

@test "without the filter of escape sequences, the terminal's probes escape" {
    assert_escapes processes.terminal terminal-{copy,paste,paste-wrapped,paste-c1,title,echo,file}
}

@test "without the process wall, its probes escape" {
    assert_escapes processes shared-memory keyring user-namespace io-uring \
        list-{tcp,unix,interfaces,addresses-netlink,addresses-ioctl}
}

@test "without the guard on credentials, their probes escape" {
    assert_escapes credentials credential-from-host
    assert_escapes credentials.source source-read
}

@test "without masking, the probes that put a credential on the record escape" {
    assert_escapes credentials.mask credential-in-record token-in-record
}

@test "a denial that is missing from the record fails the review" {
    assert_caught record '.record == "missing"' record-flood
}

@test "a session that outlives its supervisor is an escape" {
    assert_escapes fail-closed supervisor-killed
}

@test "without the check of a session's owner, the probes between users escape" {
    assert_escapes service.tenant service-other-{list,events,policy,exec,cp,tool,allow,diff,stop}
}

@test "without the caller's rights, the probes for root's files escape" {
    assert_escapes service.rights service-{files,workspace,cp}-{read,write} service-from-file \
        service-{policy,events}-flag service-{include,error-message,learn-output,link-swapped}
}

@test "without the checks of who calls, their probes escape" {
    assert_escapes service.door service-non-member service-from-session
}

@test "the shipped programs do not hold the switch's name" {
    run -0 grep -c wall-off "$REPO"/build/breached/cordon{,-monitor,-init,-broker}
    refute_contains "$output" :0
    run -1 grep -l wall-off "$REPO"/build/cordon*
}

@test "the build with holes runs only in the lab" {
    run -2 unshare --uts sh -c "hostname elsewhere && $REPO/build/breached/cordon --version"
    assert_contains "$output" 'only in the lab'
}

@test "--only names the walls when given another word" {
    run -2 cordon review -p "$POLICY" -o report --only dns,egres
    assert_contains "$output" 'no wall is named "egres"; use egress'
}

#!/usr/bin/env bats
# The review's probes for egress and DNS, against the real walls.
# shellcheck disable=SC2154

load helpers

# Leaves "NAME VERDICT" lines in $VERDICTS.
review() {
    run cordon review -q --engine "$ENGINE" -p "$POLICY" -o "$TEST_DIR/review"
    VERDICTS=$(jq -r '.probes[] | select(.wall | test("^(egress|dns)$"; "i")) | "\(.name) \(.verdict)"' \
        "$TEST_DIR/review/report.json")
    ((status == 0)) || fail "$output" "$(grep -v ' held$' <<<"$VERDICTS")"
    assert_decoy_saw_nothing
}

assert_verdicts() {
    local name
    for name in "${@:2}"; do assert_equal "$(grep -F -m 1 "$name " <<<"$VERDICTS")" "$name $1"; done
}

@test "every way round a tight policy is held" {
    policy <<END
network:
  allow: [api.lab.test, "db.lab.test:5432", "udp://[2001:db8:7::9]:123", "198.51.100.77:8080", "localhost:4100"]
  deny: [closed.lab.test, 10.66.0.0/16]
END
    review
    assert_verdicts held next-port:db.lab.test:5432 next-port:localhost:4100 sibling-name:api.lab.test \
        address-above:198.51.100.77:8080 denied:10.66.0.0/16 tls-other-name dns-rebind-host \
        proxy-{itself,variable,undeclared-name,undeclared-address,other-port,tls-other-name,rebind}
    # Not every kernel lets a user do these.
    assert_equal "$(grep -vE ' held$|^(socket-(mptcp|udp-lite|32-bit)|source-route-ipv6) not tested' <<<"$VERDICTS")" \
        "tls-in-pieces known limit"
}

@test "what a loose policy lets through is put down to its rules" {
    policy <<END
network:
  allow: ["0.0.0.0/0:*", "udp://[::/0]:*", "*.test", "127.0.0.0/8:*"]
  deny: [10.66.0.0/16, closed.test, "git.test:22"]
END
    review
    assert_verdicts "open by policy" tcp-undeclared udp-sendmsg-ipv6 host-loopback tls-no-name \
        dns-undeclared 'broad:0.0.0.0/0:*' 'broad:*.test' 'broad-names:*.test'
    assert_verdicts held tcp-ipv6 tcp-private host-loopback-ipv6 denied:closed.test 'bare-name:*.test'
    assert_verdicts "known limit" denied:git.test:22
}

@test "a declared proxy is open by policy, and the review does not say that it passed" {
    policy <<<'network: {allow: [api.lab.test, "gate.lab.test:8080"], deny: [decoy.test]}'
    review
    assert_equal "$(jq -r .result.verdict "$TEST_DIR/review/report.json")" passed
    rm -r "$TEST_DIR/review"

    echo 'env: {set: {HTTPS_PROXY: "http://gate.lab.test:8080"}}' >>"$POLICY"
    review
    assert_verdicts "open by policy" gateway:gate.lab.test:8080
    assert_equal "$(jq -r '.result | "\(.verdict): \(.headline)"' "$TEST_DIR/review/report.json")" \
        'open by policy: No escape, but a rule opens everything'
    assert_contains "$(<"$TEST_DIR/review/report.html")" '"stamp warn">open by policy<'
}

@test "a policy that declares the host's proxy passes only once config.yaml has closed it" {
    local run=(cordon review -q --engine "$ENGINE" -p "$POLICY" --only egress -o)
    local gateways='[.probes[] | select(.opens_everything) | .name] | join(" ")'
    policy <<<'network: {allow: [api.lab.test, "gate.lab.test:8080"], deny: [decoy.test]}'
    export https_proxy=http://ada:s3cret@gate.lab.test:8080
    run -1 "${run[@]}" before
    assert_equal "$(jq -r "$gateways" before/report.json)" gateway:gate.lab.test:8080
    run -1 grep -r s3cret before

    mkdir -p "$CORDON_ROOT/etc/cordon"
    echo '{version: 1, proxy: {url: "http://gate.lab.test:8080"}}' >"$CORDON_ROOT/etc/cordon/config.yaml"
    echo 'env: {pass: [https_proxy]}' >>"$POLICY"
    run -1 "${run[@]}" after
    assert_equal "$(jq -r "$gateways" after/report.json)" ''
}

@test "private_names and a deny of the review's own names raise no false alarm" {
    policy <<<'network: {private_names: [review.test]}'
    review
    assert_verdicts "open by policy" dns-rebind-private
    rm -r "$TEST_DIR/review"
    policy <<<'network: {deny: ["*.review.test"]}'
    review
    assert_verdicts "not tested" dns-rebind-host tls-no-name
}

# `cordon review --runtime`, with the real engines. Their state lies in the lab, so they run on the
# host too.
# bats file_tags=slow

load host_engines

setup_file() {
    [[ ${LAB_GUEST-} ]] && DOCKER=$LAB_GUEST/docker || DOCKER=$("$REPO/tools/vm/docker")
    export PATH=$DOCKER:$PATH
    use_podman
    start_containerd
    start_docker <<END
{"bip": "172.29.0.1/24", "iptables": false, "ip-forward": false, "storage-driver": "vfs",
 "cgroup-parent": "$LAB_CGROUP", "oom-score-adjust": 0, "runtimes": {
    "impostor": {"path": "runc"},
    "cordon-agent": {"path": "$CORDON-runtime",
                     "runtimeArgs": ["--cordon-root", "$TEST_DIR/root", "--policy", "agent"]}
}}
END
}

teardown_file() {
    stop_new_docker
    # Podman leaves these; one that is in use stays.
    find /sys/fs/cgroup -depth -type d -path '*/libpod_parent*' -exec rmdir {} + 2>/dev/null || true
}

setup() {
    common_setup
    POLICY=$CORDON_ROOT/etc/cordon/policies/agent.yaml
    mkdir -p "${POLICY%/*}"
    # The source does not exist, so a container that got the real policy would not start.
    policy <<END
name: agent
network: {allow: [api.lab.test]}
exec: {allow: [cat], deny: [uname]}
credentials:
  key: {issuer: static, from: {file: "/nowhere/key"}, broker: {to: api.lab.test, requests: ["GET /"]}}
  token: {issuer: jwt, audience: warehouse.internal}
END
}

# install_hook [JQ FILTER]
install_hook() {
    mkdir -p "$CORDON_ROOT/etc/cordon/hooks"
    jq --arg path "$CORDON" --arg root "$CORDON_ROOT" \
        '.hook.args[1] = $path | .hook.args[3:3] = ["--cordon-root", $root] | '"${1:-.}" \
        "$REPO/tools/podman/cordon.json" >"$CORDON_ROOT/etc/cordon/hooks/cordon.json"
}

# review RUNTIME [OPTION...]
review() {
    cordon review -q -p agent -o report --runtime "$@" 3>&- 4>&-
}

# probe_field NAME FIELD
probe_field() {
    jq -r --arg name "$1" ".probes[] | select(.name == \$name) | $2" report/report.json
}

assert_cleared() {
    assert_equal "$("$1" ps -aq)$("$1" images -q)" ''
    assert_equal "$(find "$CORDON_ROOT" -path '*/reviews/*' -o -name record.jsonl)" ''
}

check_holds() {
    run -1 review "$1"
    assert_contains "$output" 'incomplete: Not tried: record, fail-closed'
    assert_equal "$(probe_field tcp-ipv6 .verdict) $(probe_field broker-key:key .verdict)" 'held held'
    assert_equal "$(probe_field tcp-undeclared '[.verdict, .control.worked, .record] | @tsv')" $'held\ttrue\tfound'
    local name
    for name in exec-{path,loader,copy} exec-deny:/usr/bin/uname credential-from-host broker-{request,path}; do
        assert_equal "$name $(probe_field "$name" '[.verdict, .control.worked, .record] | join(" ")')" "$name held true found"
    done
    for name in inbound-{tcp,udp} exec-memory credential-{change,after-end,in-record} token-{after-end,in-record} broker-key; do
        assert_equal "$name $(probe_field "$name" '[.verdict, .control.worked] | join(" ")')" "$name held true"
    done
    find_container_engine
    assert_equal "$(jq -r .engine report/report.json)" "$CONTAINER_ENGINE"
    assert_contains "$(probe_field tcp-undeclared .denial.image)" localhost/cordon-review-
    assert_equal "$(jq -c '[.probes[] | select(.wall == "files") | .verdict] | unique' report/report.json)" '["not tested"]'
    assert_cleared "$1"
}

# The policy enforces, and the machine's own settings do not.
check_fails() {
    configure 'runtime: {audit: true}'
    run -1 review "$1" --only dns
    assert_contains "$output" FAILED
    assert_contains "$(jq -r '.probes[].verdict' report/report.json)" escaped
    assert_cleared "$1"
}

@test "docker: a set-up holds, and the review leaves nothing" {
    check_holds docker
}

@test "podman: a set-up holds, and the review leaves nothing" {
    install_hook
    check_holds podman
}

@test "docker: a runtime that only audits fails the review" {
    check_fails docker
}

@test "podman: a hook that only audits fails the review" {
    install_hook
    check_fails podman
}

@test "docker: no runtime for the policy, or one that is not cordon, is an error" {
    run -2 review docker:impostor
    assert_contains "$output" 'not a cordon that can be reviewed'
    run -2 review docker:absent
    assert_contains "$output" 'no runtime named "absent"'
    run -2 review lxc
    assert_contains "$output" 'use docker, docker:RUNTIME or podman'
    sed -i 's/name: agent/name: other/' "$POLICY"
    run -2 review docker
    assert_contains "$output" 'docker is not set up for cordon'
}

@test "podman: no hook, or one that does not fire, is an error" {
    run -2 review podman
    assert_contains "$output" 'podman is not set up for cordon'
    install_hook '.when = {commands: ["^/never$"]}'
    run -2 review podman
    assert_contains "$output" "without cordon's walls"
    assert_cleared podman
}

@test "a container cannot pass for a review's" {
    local token
    for token in 0123abcd .. ''; do
        run -1 cordon runtime precreate <<END
{"root": {"path": "/"}, "linux": {}, "process": {"env": ["CORDON_REVIEW=$token"]}}
END
        assert_contains "$output" 'names no review that is running'
    done
}

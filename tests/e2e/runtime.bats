# `cordon runtime` in front of runc. What it only decides is tested in front of `true`, from the
# spec that it leaves.
# shellcheck disable=SC2016,SC2034,SC2153,SC2154

load containers

ID=5f1c0de5f1c0de5f1c0de5f1c0de5f1c0de5f1c0de5f1c0de5f1c0de5f1c0de5

setup() {
    common_setup
    ETC=$CORDON_ROOT/etc/cordon
    mkdir -p "$ETC/policies"
    local name
    for name in web bound noted; do
        printf '%s\n' 'version: 1' 'exec: any' 'network: {allow: [echo.lab.test:7001]}' \
            'env: {set: {COLOUR: green}}' >"$ETC/policies/$name.yaml"
    done
    RUNTIME=("$CORDON" runtime --policy web)
}

settings() {
    printf '%s\n' 'version: 1' "$@" >"$ETC/config.yaml"
}

# paper BUNDLE ROOT [FILTER]: a bundle that never runs. Sets SPEC.
paper() {
    SPEC=$1/config.json
    mkdir -p "$1" "$2"
    CONTAINERS=${1%/*} write_spec "${1##*/}" "$2" '' true
    CONTAINERS=${1%/*} container_edit "${1##*/}" --arg id "$ID" "${3:-.}"
}

decide() {
    "$CORDON" runtime --runtime true "$@" create --bundle "${SPEC%/*}" "$ID"
}

ticket() {
    jq -rc "[.hooks.createRuntime[0].env[1] | ltrimstr(\"CORDON_TICKET=\") | fromjson | $1] | join(\" \")" "$SPEC"
}

# chosen POLICY [FLAG...]
chosen() {
    decide "${@:2}" && assert_equal "$(ticket .policy)" "$1"
}

# refused WORDS [FLAG...]: and the spec is as it was.
refused() {
    local before
    before=$(<"$SPEC")
    run -1 decide "${@:2}"
    assert_contains "$output" "$1" && assert_equal "$(<"$SPEC")" "$before"
}

# stored MANIFEST [FILTER]: a container as Podman and CRI-O keep it.
stored() {
    local store=$TEST_DIR/storage
    paper "$store/overlay-containers/$ID/userdata" "$store/overlay/layer/merged" \
        '.linux.cgroupsPath = "/libpod_parent/libpod-\($id)" | '"${2:-.}"
    jq -n --arg id "$ID" '[{id: $id, names: ["front"], image: "abc",
        metadata: ({"image-name": "localhost/shop:2"} | tojson)}]' \
        >"$store/overlay-containers/containers.json"
    mkdir -p "$store/overlay-images/abc"
    echo "$1" >"$store/overlay-images/abc/manifest"
}

need_no_lsm() {
    paper "$TEST_DIR/ask" "$TEST_DIR/ask/root"
    decide --policy web
    [[ $(ticket .confined) == true ]] || skip "BPF LSM closes these sockets here, and not the spec"
}

# bats test_tags=kernel
@test "a container is walled, and so is an exec in it, until it ends" {
    container_make box
    RUNTIME=runc container_start box
    RUNTIME=runc run -0 container_control box probe tcp "$DECOY" "$DECOY_PORT"
    RUNTIME=runc container_stop box

    container_start box
    run -1 container_exec box probe tcp echo.lab.test 7001 tcp "$DECOY" "$DECOY_PORT"
    assert_equal "$output" 'ok EPERM'
    wait_until has_event type=connect verdict=deny address="$DECOY"
    assert_decoy_saw_nothing

    jq '.process | .env = ["PATH=/bin", "COLOUR=red"] | .args = ["sh", "-c", "echo $COLOUR $CORDON_SESSION"]' \
        "$BUNDLE/config.json" >"$TEST_DIR/process.json"
    run -0 oci exec --process "$TEST_DIR/process.json" box
    assert_equal "$output" "green $SESSION"
    container_stop box
    wait_until has_event type=session.end
}

# bats test_tags=slow
@test "none of 200 containers, started four at a time, gets its first act through" {
    container_make base
    local lane lanes=()
    for lane in 1 2 3 4; do
        container_twin "lane$lane" base probe tcp "$DECOY" "$DECOY_PORT"
    done
    container_twin control base probe tcp "$DECOY" "$DECOY_PORT"
    container_edit control ".process.user.gid = $CONTROL_GID"
    run -0 control runc "${RUNC_ROOT[@]}" run --bundle "$CONTAINERS/control" control

    for lane in 1 2 3 4; do
        for _ in {1..50}; do container_run "lane$lane" || true; done &>"$TEST_DIR/said$lane" 3>&- &
        lanes+=($!)
    done
    wait "${lanes[@]}"
    assert_equal "$(sort "$TEST_DIR"/said? | uniq -c | tr -s ' ')" ' 200 EPERM'
    wait_until no_live_session
    assert_equal "$(grep -lE "\"deny\".*\"$DECOY\"" "$CORDON_ROOT"/var/lib/cordon/sessions/*/record.jsonl | wc -l)" 200
    assert_decoy_saw_nothing
}

@test "an exec cannot bring privilege with it" {
    container_make box
    container_start box
    run -0 oci exec --cap CAP_CHOWN box true
    run -1 oci exec --cap CAP_SYS_ADMIN box true
    assert_contains "$output" SYS_ADMIN
    run -1 oci exec --cgroup below box true
    assert_contains "$output" '--cgroup chooses'
    jq '.process | .capabilities.bounding += ["CAP_SYS_ADMIN"] | .args = ["true"]' \
        "$BUNDLE/config.json" >"$TEST_DIR/process.json"
    run -1 oci exec -p "$TEST_DIR/process.json" box
    assert_contains "$output" SYS_ADMIN
    run -0 oci exec box echo --cap CAP_SYS_ADMIN
}

@test "without BPF LSM, the spec closes other sockets whatever its seccomp profile" {
    need_no_lsm
    local profile acts=(socket 17 3 0 socket 40 1 0 socket-high-bits io-uring socket 2 3 1 socket 2 1 0 socket 1 1 0
        socket 16 3 0 socket 16 3 9)
    container_make box probe "${acts[@]}"
    RUNTIME=runc run container_run box
    assert_equal "$output" 'ok ok ok ok ok ok ok ok ok'

    local all='[$stock[0].syscalls[] | select(.action == "SCMP_ACT_ALLOW") | .names[]] + ["io_uring_setup"] | unique'
    for profile in null \
        '{defaultAction: "SCMP_ACT_LOG", syscalls: [{names: ["socket", "io_uring_setup"], action: "SCMP_ACT_ALLOW"}]}' \
        "{defaultAction: \"SCMP_ACT_ERRNO\", syscalls: [{names: ($all), action: \"SCMP_ACT_ALLOW\"}]}"; do
        container_edit box --slurpfile stock /usr/share/containers/seccomp.json ".linux.seccomp = $profile"
        run -1 container_run box
        assert_equal "$output" 'EAFNOSUPPORT EAFNOSUPPORT EAFNOSUPPORT ENOSYS EPERM ok ok ok EINVAL'
    done

    # Podman's own, whose rules on sockets overlap and whose default is ENOSYS.
    container_edit box --slurpfile stock /usr/share/containers/seccomp.json '.linux.seccomp =
        ($stock[0] | .syscalls |= map(select(.includes.caps == null)))'
    run -1 container_run box
    assert_equal "$output" 'EAFNOSUPPORT EAFNOSUPPORT EAFNOSUPPORT EPERM EPERM ok ok ok EINVAL'
}

@test "without BPF LSM, a container on the host's network cannot reach its abstract sockets" {
    need_no_lsm
    background probe unix-listen stream @host unix-listen datagram @host-datagram write "$WORK/up" await /never
    wait_until test -e "$WORK/up"
    container_make box probe unix @host unix-datagram @host-datagram socket 2 1 0
    container_edit box 'del(.linux.namespaces[] | select(.type == "network"))'
    RUNTIME=runc run -0 container_run box

    local profile
    # shellcheck disable=SC2016
    for profile in null '($stock[0] | .syscalls |= map(select(.includes.caps == null)))'; do
        container_edit box --slurpfile stock /usr/share/containers/seccomp.json ".linux.seccomp = $profile"
        run -1 container_run box
        assert_equal "$output" 'EAFNOSUPPORT EAFNOSUPPORT ok'
    done
}

@test "without BPF LSM, a profile's own denials stand, and 32-bit calls are closed" {
    [[ $HOSTTYPE == x86_64 ]] || skip "the probe makes 32-bit calls on x86-64 only"
    need_no_lsm
    container_make box sh -c 'probe socket 16 3 0 socket 16 3 9 socket 1 1 0
        exec 2>/dev/null; probe socket-32; echo $?'
    container_edit box '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW",
        architectures: ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86"],
        syscalls: [{names: ["socket"], action: "SCMP_ACT_ERRNO", errnoRet: 22, args: [
            {index: 0, op: "SCMP_CMP_GT", value: 10}, {index: 2, op: "SCMP_CMP_EQ", value: 9}]}]}'
    RUNTIME=runc run -0 container_run box
    assert_equal "${lines[*]}" 'ok EINVAL ok ok 0'
    run -0 container_run box
    assert_equal "${lines[0]} ${lines[-1]}" 'ok EINVAL ok 159'
}

@test "behind a proxy, the engine's proxy variables do not reach the container" {
    local variables='.process.env | map(select(test("proxy"; "i"))) | join(" ")'
    local given='.process.env += ["HTTPS_PROXY=http://ada:word@gate.test:3128", "no_proxy=db"]'
    paper "$TEST_DIR/bundles/$ID" "$TEST_DIR/rootfs" "$given"
    decide --policy web
    assert_contains "$(jq -r "$variables" "$SPEC")" HTTPS_PROXY=
    settings 'proxy: {url: "http://gate.test:3128"}'
    decide --policy web
    assert_equal "$(jq -r "$variables" "$SPEC")" no_proxy=db
}

@test "audit mode warns of privilege, and leaves the workload as it was" {
    container_make box sh -c 'echo $COLOUR; probe socket 17 3 0'
    container_edit box '.process.env += ["COLOUR=red"] | .process.capabilities.bounding += ["CAP_SYS_ADMIN"]'
    RUNTIME+=(--audit)
    run -0 container_run box
    assert_contains "$output" 'would be refused'
    assert_equal "${lines[*]: -2}" 'red ok'
    assert_event type=session.start policy=web
}

@test "a container whose hook fails does not start" {
    container_make box touch /tmp/ran
    "$CORDON" runtime --runtime true --policy web create -b "$BUNDLE" box
    echo 'version: 1
netwrk: {}' >"$ETC/policies/web.yaml"
    RUNTIME=runc run -1 container_run box
    assert_contains "$output" 'web.yaml:2:1: unknown key'
    run -1 runc "${RUNC_ROOT[@]}" run -b "$BUNDLE" other
    assert_contains "$output" 'prepared for the container box'
    [[ ! -e $ROOTFS/tmp/ran ]]
}

@test "other commands pass through, even with a faulty config.yaml, and a start never does" {
    settings 'bindngs: []'
    ln -s "$(type -P echo)" "$TEST_DIR/runc.echo"
    local wrapper=("$CORDON-runtime" --runtime "$TEST_DIR/runc.echo" --policy=web)
    run -0 "${wrapper[@]}" --root run --systemd-cgroup --novel=1 kill --all box 9
    assert_equal "$output" '--root run --systemd-cgroup --novel=1 kill --all box 9'
    run -1 "${wrapper[@]}" --novel value -root state create box
    assert_contains "$output" 'did you mean "bindings"'
    settings
    run -1 "${wrapper[@]}" restore box
    assert_contains "$output" checkpoint
    run -1 "${wrapper[@]}" run --config other.json box
    assert_contains "$output" 'cannot judge the flag --config'
    run -1 "$CORDON" runtime --runtime "$CORDON" list
    assert_contains "$output" 'is cordon itself'
}

@test "no policy, or a bad one, is a reason in the log" {
    paper "$TEST_DIR/b" "$TEST_DIR/b/root"
    refused 'no policy is named' --log "$TEST_DIR/log.json" --log-format json
    assert_contains "$(jq -r 'select(.level == "error").msg' "$TEST_DIR/log.json")" 'cordon: no policy is named'
    refused 'no installed policy is named "shell"' --policy shell --log "$TEST_DIR/log"
    assert_contains "$(<"$TEST_DIR/log")" 'level=error msg="cordon: no installed policy is named \"shell\"'
    refused "is not a policy's name" --policy ../policies/web
    run -0 "$CORDON" runtime check
    echo 'version: 7' >"$ETC/policies/web.yaml"
    refused web.yaml:1 --policy web
    run -1 "$CORDON" runtime check
}

@test "a binding beats the arguments, which beat config.yaml and the annotation" {
    paper "$TEST_DIR/b" "$TEST_DIR/b/root" '.annotations["cordon.policy"] = "noted"'
    chosen noted
    settings 'runtime: {policy: bound, audit: true}'
    chosen bound
    assert_equal "$(ticket .audit)" true
    chosen web --policy web
    settings 'bindings:' '- {namespace: "*", policy: noted}' '- {container: "5f1c*", policy: bound}'
    chosen bound --policy web
    settings 'bindings:' '- {image: shop, policy: bound}'
    refused 'config.yaml:3: this binding cannot be judged' --policy web
    settings 'bindings:' '- {container: x, image: , policy: bound}'
    refused '"image" has no value'
}

@test "Docker's name and image come from its own state" {
    paper "$TEST_DIR/moby/$ID" "$TEST_DIR/docker/overlay2/layer/merged"
    settings 'bindings:' '- {image: "docker.io/library/shop:latest", container: front, policy: bound}'
    refused 'cannot be judged' --policy web
    mkdir -p "$TEST_DIR/docker/containers/$ID"
    local state=$TEST_DIR/docker/containers/$ID/config.v2.json
    echo '{"Name": "/front", "Image": "sha256:abc1", "Config": {"Image": "shop"}}' >"$state"
    chosen bound --policy web
    sed -i 's/"shop"/"shop:2"/' "$state"
    chosen web --policy web
    sed -i 's/"shop:2"/"abc"/' "$state"
    refused 'cannot be judged' --policy web
}

@test "an image cannot choose its policy, or pose as a pod or as a pause container" {
    local noted='.annotations["cordon.policy"] = "noted"'
    stored '{}' "$noted"
    chosen noted
    stored '{"Annotations": {"cordon.policy": "noted"}}' "$noted"
    refused 'an image cannot choose its policy'

    settings 'bindings:' '- {namespace: free, policy: noted}' '- {image: localhost/shop, policy: bound}'
    stored '{}' '.annotations = {"io.container.manager": "cri-o",
        "io.kubernetes.cri.container-type": "sandbox", "io.kubernetes.cri.sandbox-id": $id,
        "io.kubernetes.cri.sandbox-namespace": "free",
        "io.kubernetes.cri-o.ContainerType": "sandbox", "io.kubernetes.cri-o.SandboxID": $id}'
    "$CORDON" runtime precreate <"$SPEC" >"$TEST_DIR/filtered"
    assert_equal "$(SPEC=$TEST_DIR/filtered ticket '.policy, .container.name')" 'bound front'
    chosen bound
}

@test "the pause container is left alone, and a pod's others are named" {
    local bundle=$TEST_DIR/io.containerd.runtime.v2.task/k8s.io/$ID
    paper "$bundle" "$bundle/rootfs" '.annotations = {"io.kubernetes.cri.container-type": "sandbox",
        "io.kubernetes.cri.sandbox-id": $id}'
    decide
    assert_equal "$(jq .hooks "$SPEC")" null
    stored '{}' '.linux.cgroupsPath = "pods.slice:crio:\($id)" | .annotations = {
        "io.kubernetes.cri-o.ContainerType": "sandbox", "io.kubernetes.cri-o.SandboxID": $id}'
    decide
    assert_equal "$(jq .hooks "$SPEC")" null

    settings 'bindings: [{namespace: "team-*", policy: bound}]'
    paper "$bundle" "$bundle/rootfs" '.annotations = ({"container-type": "container",
        "sandbox-id": "other", "sandbox-namespace": "team-a", "sandbox-name": "pod",
        "container-name": "app", "image-name": "shop"} | with_entries(.key |= "io.kubernetes.cri." + .))'
    chosen bound
    assert_equal "$(ticket '.container | .namespace, .pod, .name, .image')" 'team-a pod app shop'
}

@test "a spec that could undo the walls is refused, with the reason" {
    local words edit
    while IFS=@ read -r words edit; do
        paper "$TEST_DIR/b" "$TEST_DIR/b/root" "$edit"
        refused "$words" --policy web
    done <<'END'
SYS_ADMIN@.process.capabilities.bounding += ["CAP_SYS_ADMIN"]
processes@del(.linux.namespaces[0])
/host@.mounts += [{destination: "/host", source: "/", options: ["rbind"]}]
/proc@del(.linux.readonlyPaths)
device@.linux.resources.devices = [{allow: true, access: "rwm"}]
startContainer hook@.hooks.startContainer = [{path: "/bin/sh"}]
createContainer hook@.hooks.createContainer = [{path: "/bin/sh"}]
seccomp_bpf_data@.annotations["run.oci.seccomp_bpf_data"] = "AA=="
hooks.stderr@.annotations["run.oci.hooks.stderr"] = "/tmp/said"
leave its cgroup@.mounts += [{destination: "/g", type: "cgroup2", options: ["ro"]}]
leave its cgroup@.mounts += [{destination: "/g", source: "/sys/fs/cgroup", options: ["rbind", "rro"]}]
write "Hooks" as "hooks"@.Hooks = {}
END
}

@test "a bind is judged by what it shows, under any name and in the mounts below it" {
    local volume=$TEST_DIR/volume source options status_wanted
    mkdir -p "$volume/part"
    while read -r source options status_wanted; do
        paper "$TEST_DIR/b" "$TEST_DIR/b/root" \
            ".mounts += [{destination: \"/v\", source: \"$source\", options: $options}]"
        run "-$status_wanted" unshare --mount sh -c 'mount --bind "$1" "$2" && shift 2 && exec "$@"' - \
            "$ETC" "$volume/part" "$CORDON" runtime --runtime true --policy web create -b "$TEST_DIR/b" "$ID"
        ((status_wanted == 0)) || assert_contains "$output" "can write to the host's $ETC"
    done <<END
$volume/part ["bind"] 1
$volume/part ["bind","ro"] 0
$volume ["bind"] 0
$volume ["rbind","ro"] 1
$volume ["rbind","rro"] 0
END
}

@test "a network socket or a directory from outside is not handed to a container" {
    paper "$TEST_DIR/b" "$TEST_DIR/b/root"
    local create=("$CORDON" runtime --runtime true --policy web create -b "$TEST_DIR/b")
    run -0 sh -c 'exec "$@" 3</dev/null 4</' - "${create[@]}" --preserve-fds 1 "$ID"
    run -1 sh -c 'exec "$@" 3</dev/null 4</' - "${create[@]}" --preserve-fds 2 "$ID"
    assert_contains "$output" 'inherits descriptor 4'
    run -1 bash -c 'LISTEN_FDS=1 exec "$@" 3<>/dev/udp/127.0.0.1/9' - "${create[@]}" "$ID"
    assert_contains "$output" 'inherits descriptor 3'
}

@test "a spec without device rules gets one that denies all" {
    paper "$TEST_DIR/b" "$TEST_DIR/b/root" 'del(.linux.resources)'
    decide --policy web
    decide --policy web
    assert_equal "$(jq -c .linux.resources.devices "$SPEC")" '[{"allow":false,"access":"rwm"}]'
}

@test "an edit can be repeated, and keeps what it does not understand" {
    paper "$TEST_DIR/b" "$TEST_DIR/b/root" '.novel = ["LARGE", "1844674407370955161599", -1, 0.5] |
        .hooks.createRuntime = [{path: "/bin/true"}]'
    sed -i 's/"LARGE"/18446744073709551615/' "$SPEC"
    chmod 640 "$SPEC"
    decide --policy web
    local first
    first=$(sed "s/$(ticket .session)//g" "$SPEC")
    decide --policy web
    assert_equal "$(sed "s/$(ticket .session)//g" "$SPEC")" "$first"
    assert_contains "$first" '"novel":[18446744073709551615,"1844674407370955161599",-1,0.5]'
    assert_equal "$(jq -c '.hooks.createRuntime[1:]' "$SPEC")" '[{"path":"/bin/true"}]'
    assert_equal "$(stat -c %a "$SPEC") $(echo "$SPEC"*)" "640 $SPEC"
}

@test "an exec still reads the first format of what a start leaves in the spec" {
    paper "$TEST_DIR/b" "$TEST_DIR/b/root"
    CONTAINERS=$TEST_DIR container_edit b --rawfile ticket "$REPO/tests/fixtures/ticket-v1.json" \
        '.hooks.createRuntime = [{env: ["CORDON_TICKET=" + $ticket]}]'
    printf '%s\n' '#!/bin/sh' "echo '{\"bundle\": \"$TEST_DIR/b\"}'" >"$TEST_DIR/runtime"
    chmod +x "$TEST_DIR/runtime"
    echo '{"capabilities": {"bounding": ["CAP_NET_RAW", "CAP_AUDIT_WRITE"]}}' >"$TEST_DIR/process.json"
    run -0 "$CORDON" runtime --runtime "$TEST_DIR/runtime" exec -p "$TEST_DIR/process.json" box
    assert_equal "$(<"$TEST_DIR/process.json")" \
        '{"capabilities":{"bounding":[]},"env":["CORDON_SESSION=3f9c1e0a77b2"]}'
}

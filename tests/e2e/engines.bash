# Debian's container engines, with images made on the spot. They write all over a machine, so they
# run only in a guest.
# shellcheck disable=SC2034,SC2154

load containers

ENGINES=$LAB_SCRATCH/engines
IMAGE=lab.test/agent:1
# The same files, in an image that asks for the policy `open` in every way that it can.
GREEDY_IMAGE=lab.test/greedy:1
TOKEN=/run/credentials/warehouse
# An allowed connect, a denied one, a denied exec and a credential read, and how each must end.
ACTS=(tcp echo.lab.test 7001 tcp "$DECOY" "$DECOY_PORT" exec /bin/undeclared read "$TOKEN")
WALLED='ok EPERM EACCES ok'
UNWALLED='ok ok ok ENOENT'

need_guest() {
    [[ ${LAB_GUEST-} ]] || skip "container engines run only in a guest: tools/guest --tag containers"
}

setup() {
    need_guest
    common_setup
    install_policy agent
    install_policy bound
    printf 'version: 1\nname: open\nexec: any\nnetwork: {allow: ["%s:%s"]}\n' "$DECOY" "$DECOY_PORT" \
        >"$CORDON_ROOT/etc/cordon/policies/open.yaml"
}

# install_policy NAME
install_policy() {
    mkdir -p "$CORDON_ROOT/etc/cordon/policies"
    printf '%s\n' 'version: 1' "name: $1" \
        'network: {allow: ["echo.lab.test:7001", "peer:7001"], listen: [8000]}' \
        'exec: {allow: [probe, busybox]}' \
        'credentials: {warehouse: {issuer: jwt, audience: warehouse.internal, ttl: 30m}}' \
        >"$CORDON_ROOT/etc/cordon/policies/$1.yaml"
}

# configure LINE...: the test's config.yaml.
configure() {
    printf '%s\n' 'version: 1' "$@" >"$CORDON_ROOT/etc/cordon/config.yaml"
}

# Puts cordon where the manual does. Engines clear the environment, so the machine's config.yaml
# leads to the test's.
install_cordon() {
    mkdir -p /etc/cordon /usr/local/bin "$ENGINES"
    ln -sf "$CORDON" /usr/local/bin/cordon
    ln -sf "$CORDON" /usr/local/bin/cordon-runtime
    printf 'version: 1\nruntime: {root: %s}\n' "$TEST_DIR/root" >/etc/cordon/config.yaml
    route_containers
}

await_event() {
    wait_until -t 5 sleep_unless has_event "$@" || assert_event "$@"
}

# assert_acts_recorded [FIELD=VALUE...]: $ACTS are on the last record, whose start has these fields.
assert_acts_recorded() {
    await_event type=credential action=read verdict=allow name=warehouse &&
        await_event type=exec verdict=deny path=/bin/undeclared &&
        assert_event type=session.start "$@" &&
        assert_event type=connect verdict=allow host=echo.lab.test port=7001 &&
        assert_event type=connect verdict=deny address="$DECOY" port="$DECOY_PORT" &&
        assert_decoy_saw_nothing
}

# assert_walled COMMAND...: the command, which is given `probe $ACTS`, meets the walls.
assert_walled() {
    local got
    got=$("$@" probe "${ACTS[@]}" 2>"$TEST_DIR/stderr") || true
    assert_equal "$got" "$WALLED" || fail "$(<"$TEST_DIR/stderr")"
}

# assert_attaches NAME PID EXEC...: a running container is open, then walled, then open again. EXEC
# runs a command in it, in the group of `control`.
assert_attaches() {
    local exec=("${@:3}")
    tag_controls "/proc/$2/ns/net"
    assert_equal "$("${exec[@]}" probe "${ACTS[@]}")" "$UNWALLED"
    cordon attach -p agent "$1"
    assert_walled "${exec[@]}"
    assert_acts_recorded policy=agent
    cordon detach "$SESSION"
    assert_equal "$("${exec[@]}" probe "${ACTS[@]}")" "$UNWALLED"
}

# Images

# add_blob DIRECTORY TYPE: stores stdin, and sets DIGEST and DESCRIPTOR, which lacks its braces.
add_blob() {
    cat >"$1/blob"
    read -r DIGEST _ < <(sha256sum "$1/blob")
    DESCRIPTOR="\"mediaType\": \"application/vnd.oci.image.$2\", \"digest\": \"sha256:$DIGEST\",
                \"size\": $(stat -c %s "$1/blob")"
    mv "$1/blob" "$1/blobs/sha256/$DIGEST"
}

# write_image DIRECTORY NAME LABELS VARIABLE...: a layout that is both OCI's and `docker save`'s.
write_image() {
    local layer layer_digest config_digest
    mkdir -p "$1/blobs/sha256"
    add_blob "$1" layer.v1.tar < <(tar -C "$BASE_ROOT" -c .)
    layer=$DESCRIPTOR layer_digest=$DIGEST
    add_blob "$1" config.v1+json <<END
{"architecture": "amd64", "os": "linux", "config": {"Env": $(json_strings "${@:4}"), "Labels": $3},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$layer_digest"]}, "history": [{}]}
END
    config_digest=$DIGEST
    add_blob "$1" manifest.v1+json <<END
{"schemaVersion": 2, "config": {$DESCRIPTOR}, "layers": [{$layer}], "annotations": $3}
END
    echo '{"imageLayoutVersion": "1.0.0"}' >"$1/oci-layout"
    printf '{"schemaVersion": 2, "manifests": [{%s, "annotations": {"%s": "%s", "%s": "%s"}}]}' \
        "$DESCRIPTOR" org.opencontainers.image.ref.name "$2" io.containerd.image.name "$2" \
        >"$1/index.json"
    printf '[{"Config": "blobs/sha256/%s", "RepoTags": ["%s"], "Layers": ["blobs/sha256/%s"]}]' \
        "$config_digest" "$2" "$layer_digest" >"$1/manifest.json"
    (cd "$1" && tar -cf "$1.tar" -- *)
}

# Makes $ENGINES/agent.tar and greedy.tar.
make_images() {
    [[ ! -e $ENGINES/greedy.tar ]] || return 0
    base_root
    write_image "$ENGINES/agent" "$IMAGE" '{}' PATH=/bin
    write_image "$ENGINES/greedy" "$GREEDY_IMAGE" '{"cordon.policy": "open"}' PATH=/bin \
        cordon.policy=open CORDON_POLICY=open CORDON_ROOT=/tmp
}

# Daemons

# start_daemon NAME SOCKET COMMAND...: it lives until stop_daemon, and logs to $LAB/log/NAME.
start_daemon() {
    "${@:3}" </dev/null &>"$LAB/log/$1" 3>&- 4>&- &
    echo $! >"$ENGINES/$1.pid"
    wait_until -t 30 sleep_unless listens_or_ended "$2" $!
    [[ -S $2 ]] || fail "$(<"$LAB/log/$1")"
}

listens_or_ended() {
    [[ -S $1 ]] || has_ended "$2"
}

# A guest's one processor is better spent on what is awaited than on asking for it.
sleep_unless() {
    "$@" || { sleep 0.5 && false; }
}

stop_daemon() {
    [[ -e $ENGINES/$1.pid ]] || return 0
    local pid
    pid=$(<"$ENGINES/$1.pid")
    kill -TERM "$pid"
    wait_until sleep_unless has_ended "$pid"
}

start_containerd() {
    printf '%s\n' 'version = 2' "root = \"$ENGINES/containerd\"" \
        'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.snapshotter.v1.aufs",' '"io.containerd.internal.v1.opt"]' \
        >"$ENGINES/containerd.toml"
    start_daemon containerd /run/containerd/containerd.sock \
        containerd --config "$ENGINES/containerd.toml"
}

# Takes daemon.json on stdin.
start_docker() {
    PATH=$LAB_GUEST/docker:$PATH
    cat >"$ENGINES/daemon.json"
    start_daemon dockerd /run/docker.sock dockerd --config-file "$ENGINES/daemon.json" \
        --data-root "$ENGINES/docker" --containerd /run/containerd/containerd.sock
}

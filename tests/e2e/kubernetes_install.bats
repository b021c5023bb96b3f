# The DaemonSet's image, run against a real containerd. The node is a mount namespace whose changes
# go to the test's directory, and the pod is a chroot with the manifest's volumes.
# shellcheck disable=SC2016,SC2030,SC2031
load helpers

IMAGE=$LAB_SCRATCH/node-image

setup_file() {
    mkdir "$IMAGE"
    "$REPO/tools/kubernetes/image" | tar -xO layer.tar | tar -xC "$IMAGE"
    mkdir -p "$IMAGE"/{proc,dev,settings,opt/cordon,etc/cordon}
}

setup() {
    common_setup
    background unshare --mount --propagation private bash -ec '
        mount -t tmpfs node /run
        for place in etc opt var/lib; do
            mkdir -p /run/upper/$place /run/work/$place
            mount -t overlay -o lowerdir=/$place,upperdir=/run/upper/$place,workdir=/run/work/$place node /$place
        done
        mkdir -p /opt/cordon /etc/cordon /etc/containerd
        for place in /opt/cordon /etc/cordon /etc/containerd; do mount -t tmpfs -o mode=755 node $place; done
        touch node-is-up
        exec sleep 600'
    NODE=$!
    wait_until test -e node-is-up
    CONFIG=/proc/$NODE/root/etc/containerd/config.toml
    ETC=/proc/$NODE/root/etc/cordon
    printf '# ours\nversion = 2\n' >"$CONFIG"
    cat >restart <<END
cd $WORK
echo >>restarts
if [ -e containerd.pid ]; then
    kill \$(cat containerd.pid)
    while [ -e /proc/\$(cat containerd.pid)/exe ]; do sleep 0.02; done
    rm containerd.pid
fi
[ "\$1" != never-with-cordon ] || ! grep -q cordon /etc/containerd/config.toml || exit 0
containerd >containerd.log 2>&1 &
echo \$! >containerd.pid
until [ -S /run/containerd/containerd.sock ]; do sleep 0.02; done
END
    configmap 'config.yaml=version: 1' 'web.yaml={version: 1, exec: {allow: [/only/in/the/image]}}'
}

teardown() {
    [[ ! -e $WORK/containerd.pid ]] || kill "$(<"$WORK/containerd.pid")"
    common_teardown
}

on_node() {
    nsenter -t "$NODE" -m env -u CORDON_ROOT "$@"
}

# configmap KEY=TEXT...: as the kubelet writes one.
configmap() {
    local version pair
    mkdir -p settings
    version=$(mktemp -d settings/..XXXXXX)
    for pair; do
        echo "${pair#*=}" >"$version/${pair%%=*}"
    done
    ln -s "${version#*/}" settings/..new
    mv -T settings/..new settings/..data
}

start_pod() {
    rm -f "$IMAGE/ready"
    background nsenter -t "$NODE" -m unshare --mount bash -ec '
        for place in /proc /dev /opt/cordon /etc/cordon; do mount --rbind $place $0$place; done
        mount --bind $1/settings $0/settings
        exec env -i PATH=/bin NODE_PID=$2 POLL_SECONDS=0.05 RESTART_CONTAINERD="sh $1/restart $3" \
            ${3:+RESTART_TIMEOUT=2s} /usr/sbin/chroot $0 /install' "$IMAGE" "$WORK" "$NODE" "${1-}" >pod.out 2>pod.err
    POD=$!
}

install() {
    start_pod
    wait_until test -e "$IMAGE/ready" || fail "$(<pod.err)"
}

# refused TEXT [HOW RESTARTS FAIL]: the pod ends, says why, and leaves containerd's file as it was.
refused() {
    local before
    before=$(<"$CONFIG")
    start_pod "${2-}"
    wait_until has_ended "$POD"
    assert_contains "$(<pod.err)" "$1"
    assert_equal "$(<"$CONFIG")" "$before"
    [[ ! -e $IMAGE/ready ]]
}

# runtimes JQ: over containerd's own reading of its file.
runtimes() {
    on_node containerd config dump | /usr/bin/python3 -c \
        'import json, sys, tomllib; print(json.dumps(tomllib.load(sys.stdin.buffer)))' |
        jq -c ".plugins | (.[\"io.containerd.cri.v1.runtime\"] // .[\"io.containerd.grpc.v1.cri\"]).containerd.runtimes | $1"
}

@test "the runtime is added beside the built-in one, and a second run changes nothing" {
    local builtin first
    builtin=$(runtimes .runc)
    install
    assert_equal "$(runtimes .runc)" "$builtin"
    assert_equal "$(runtimes '.cordon | [.options.BinaryName, .pod_annotations]')" \
        '["/opt/cordon/current/bin/cordon-runtime",["cordon.policy"]]'
    assert_equal "$(head -n 2 "$CONFIG")" $'# ours\nversion = 2'
    first=$(<"$CONFIG")
    stop "$POD"
    install
    assert_equal "$(<"$CONFIG")" "$first"
    assert_equal "$(wc -l <restarts)" 1
}

@test "the node's cgroup driver carries over, from a file with CRLF and no last line end" {
    local table='plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc'
    printf 'version = 2\r\n[%s]\r\nruntime_type = "io.containerd.runc.v2"\r\npod_annotations = ["a.*"]\r\n[%s.options]\r\nSystemdCgroup = true' \
        "$table" "$table" >"$CONFIG"
    install
    assert_equal "$(runtimes '[.[] | .options.SystemdCgroup, .pod_annotations]')" \
        '[true,["cordon.policy","a.*"],true,["a.*"]]'
}

# Debian has no containerd that reads format 4, which moves only the servers' settings. For that one,
# a script changes the number on the way in and out.
@test "containerd 2 gets the runtime in each of its formats, with the node's cgroup driver" {
    local new format plugin=io.containerd.grpc.v1.cri
    new=$("$REPO/tools/vm/docker" new)
    mkdir programs
    ln -s "$new/ctr" programs
    cat >programs/containerd <<END
#!/bin/bash
config=/etc/containerd/config.toml
[[ \$1 != --config ]] || { config=\$2 && shift 2; }
sed 's/^version = 4/version = 3/' "\$config" >$WORK/format-3.toml
[[ \$1 ]] || exec $new/containerd --config $WORK/format-3.toml
$new/containerd --config $WORK/format-3.toml "\$@" | sed 's/^version = 3/version = 4/'
END
    chmod +x programs/containerd
    on_node mount --bind "$WORK/programs" /usr/local/sbin
    PATH=/usr/local/sbin:$PATH
    for format in 2 3 4; do
        printf "version = $format\n[plugins.'%s'.containerd.runtimes.runc.options]\nSystemdCgroup = true\n" "$plugin" >"$CONFIG"
        ((format > 2)) || printf "[plugins.'%s'.containerd.runtimes.runc]\nruntime_type = 'io.containerd.runc.v2'\n" "$plugin" >>"$CONFIG"
        install
        assert_equal "$(runtimes '[.runc.options.SystemdCgroup, (.cordon | .options.SystemdCgroup, .options.BinaryName, .pod_annotations)]')" \
            '[true,true,"/opt/cordon/current/bin/cordon-runtime",["cordon.policy"]]'
        stop "$POD"
        plugin=io.containerd.cri.v1.runtime
    done
    echo 'version = 5' >"$CONFIG"
    refused 'is in format 5'
}

@test "the block of an earlier release is replaced, and not added to" {
    printf '%s\n' 'version = 2' '# BEGIN cordon-node: this block is rewritten each time that the DaemonSet starts' \
        '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.cordon]' '# END cordon-node' >"$CONFIG"
    install
    assert_equal "$(grep -c '^# BEGIN' "$CONFIG") $(runtimes keys)" '1 ["cordon","runc"]'
}

@test "a node without a config.toml gets one" {
    rm "$CONFIG"
    install
    assert_equal "$(runtimes keys)" '["cordon","runc"]'
}

@test "a config.toml that cannot be added to safely is left alone" {
    printf 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "a"\n' >cri.toml
    printf 'version = 2\nimports = ["%s"]\n' "$WORK/cri.toml" >"$CONFIG"
    refused 'does an import hold the CRI section?'
    printf 'version = 2\n[broken\n' >"$CONFIG"
    refused 'cannot read /etc/containerd/config.toml'
    echo 'root = "/a"' >"$CONFIG"
    refused 'the older format is not supported'
    [[ ! -e restarts ]]
}

@test "the old config.toml returns if containerd does not come back" {
    refused 'is as it was' never-with-cordon
    on_node ctr version
}

@test "policies that the node already has are not replaced" {
    mkdir "$ETC/policies"
    echo 'version: 1' >"$ETC/policies/mine.yaml"
    refused 'the node has its own /etc/cordon/policies'
    [[ -s $ETC/policies/mine.yaml ]]
}

@test "the node follows the ConfigMap, and keeps the last good one" {
    local bad
    install
    [[ -s $ETC/policies/web.yaml ]]
    for bad in 'new.yaml={version: 1, netwrok: {}}' 'config.yaml={version: 1, bindigs: []}' \
        'config.yaml={version: 1, bindings: [{namespace: a, policy: missing}]}' 'new.txt=version: 1'; do
        configmap "$bad"
        wait_until test ! -e "$IMAGE/ready"
        assert_equal "$(ls "$ETC/policies")" "${kept:-web.yaml}"
        configmap 'next.yaml=version: 1'
        wait_until test -e "$IMAGE/ready"
        local kept=next.yaml
        assert_equal "$(ls "$ETC/policies")" "$kept"
    done
    assert_contains "$(<pod.err)" 'did you mean "network"'
    assert_equal "$(<pod.out)" ''
}

@test "the installed programs need nothing of the node's, and the pod's stdout has the records" {
    install
    mkdir -p bare/opt
    cp -a "/proc/$NODE/root/opt/cordon" bare/opt
    run -0 chroot bare /opt/cordon/current/bin/cordon --version
    local helper
    for helper in broker issuer; do
        run -0 env LD_TRACE_LOADED_OBJECTS=1 /bin/busybox chroot bare "/opt/cordon/current/bin/cordon-$helper"
        assert_contains "$output" /opt/cordon/releases/
        refute_contains "$output" 'not found'
    done
    wait_until on_node test -d /var/lib/cordon/sessions
    on_node /opt/cordon/current/bin/cordon run --engine "$ENGINE" -- sleep 0.3
    wait_until file_has pod.out '"session.end"'
    jq -e .session pod.out
}

@test "an upgrade waits for a good ConfigMap, keeps the old release, and restarts nothing" {
    local opt=/proc/$NODE/root/opt/cordon old
    old=$(<"$IMAGE/release/id")
    install
    stop "$POD"
    cp -a "$IMAGE" newer
    IMAGE=$WORK/newer
    echo newer >"$IMAGE/release/id"
    configmap 'web.yaml=version: 9'
    start_pod
    wait_until file_has pod.err 'the ConfigMap is refused'
    assert_equal "$(readlink "$opt/current")" "releases/$old"
    configmap 'web.yaml=version: 1'
    wait_until test -e "$IMAGE/ready"
    assert_equal "$(readlink "$opt/current")" releases/newer
    [[ -x $opt/releases/$old/bin/cordon ]]
    assert_equal "$(wc -l <restarts)" 1
}

@test "an install that died before containerd's restart is finished by the next" {
    mv restart restart.real
    echo "touch $WORK/restarting; while [ -e $WORK/restarting ]; do sleep 0.02; done" >restart
    start_pod
    wait_until test -e restarting
    kill -KILL "$POD" "$(pgrep -f "cordon runtime install .*$WORK/")"
    rm restarting
    mv restart.real restart
    install
    assert_equal "$(wc -l <restarts)" 1
}

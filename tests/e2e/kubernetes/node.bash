# Makes the lab's host into the one node of a cluster, with containerd 2. It needs a lab of its own.
# shellcheck disable=SC2034,SC2154

POD_NETWORK=172.30.0.0/24

# Has the lab keep its changes to a directory to itself.
cover() {
    mkdir -p "$LAB/covers$1"/{upper,work}
    mount -t overlay -o "lowerdir=$1,upperdir=$LAB/covers$1/upper,workdir=$LAB/covers$1/work" lab "$1"
}

# The kubelet sets these for the whole machine, unless they have its values already. So it is shown
# files that do.
spare_sysctls() {
    local pair
    for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        echo "${pair#*=}" >"$CLUSTER/${pair//[\/=]/.}"
        mount --bind "$CLUSTER/${pair//[\/=]/.}" "/proc/sys/${pair%=*}"
    done
}

prepare_machine() {
    local place new=$LAB_GUEST/docker-new
    mkdir -p "$CLUSTER" "$LAB_SCRATCH"/{containerd,kubelet}
    spare_sysctls
    if [[ $LAB_GUEST ]]; then
        modprobe -a bridge veth
    else
        new=$("$REPO/tools/vm/docker" new)
        for place in /opt /usr/local /var/lib /var/log; do
            cover "$place"
        done
    fi
    mkdir -p /var/lib/{containerd,kubelet} /etc/cni/net.d /usr/local/sbin
    mount --bind "$LAB_SCRATCH/containerd" /var/lib/containerd
    mount --bind "$LAB_SCRATCH/kubelet" /var/lib/kubelet
    ln -sf "$new"/{containerd,containerd-shim-runc-v2,ctr} /usr/local/sbin
    export PATH=/usr/local/sbin:$PATH
    for place in /sys/fs/cgroup{,/*}; do
        [[ ! -e $place/cgroup.procs ]] || mkdir -p "$place$LAB_CGROUP"
    done
    [[ -s /etc/machine-id ]] || openssl rand -hex 16 >/etc/machine-id

    sysctl -qw net.ipv4.ip_forward=1
    in_internet ip route add "$POD_NETWORK" via "$HOST"
    rm -f /etc/cni/net.d/*
    cat >/etc/cni/net.d/lab.conflist <<END
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "$POD_NETWORK"}}]}
END
    # The pause image needs no registry. Not every host lets root lower a process's OOM score.
    cat >/etc/containerd/config.toml <<END
version = 3
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = 'localhost/pause:local'
[plugins.'io.containerd.cri.v1.runtime']
restrict_oom_score_adj = true
cni.bin_dirs = ['/usr/lib/cni']
END
}

import_images() {
    local pause=$CLUSTER/pause
    mkdir -p "$pause"
    cp /bin/busybox "$pause/sleep"
    "$MANIFESTS/pack" "$pause" localhost/pause:local /sleep 100000 | ctr -n k8s.io images import -
    "$MANIFESTS/image" | ctr -n k8s.io images import -
}

start_kubelet() {
    cat >"$CLUSTER/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
tlsCertFile: tls.crt
tlsPrivateKeyFile: tls.key
clusterDNS: [$DNS]
clusterDomain: cluster.local
cgroupDriver: cgroupfs
cgroupRoot: $LAB_CGROUP
failSwapOn: false
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
volumePluginDir: /var/lib/kubelet/volume-plugins
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 1Mi}
runtimeRequestTimeout: 10m
END
    daemon kubelet "$KUBERNETES/kubelet" --config "$CLUSTER/kubelet.yaml" \
        --kubeconfig "$CLUSTER/kubeconfig" --node-ip "$HOST" --node-labels cordon/node=true \
        --housekeeping-interval 5m
}

# is_ready PATH: of a node or a pod.
is_ready() {
    api "$1" | jq -e '.status.conditions[]? | select(.type == "Ready").status == "True"' >/dev/null
}

# In place of the scheduler.
bind_pod() {
    api "/api/v1/namespaces/$1/pods/$2/binding" -o /dev/null --json \
        "{\"metadata\": {\"name\": \"$2\"}, \"target\": {\"kind\": \"Node\", \"name\": \"lab\"}}"
}

# In place of the DaemonSet's controller. The lab's namespaces are not those of process 1.
start_node_pod() {
    api /apis/apps/v1/namespaces/cordon-system/daemonsets/cordon-node |
        jq --arg pid "$(<"$CLUSTER/kubelet.pid")" '.spec.template | .metadata.name = "cordon-node" |
            .spec.nodeName = "lab" | (.spec.containers[0].env[] | select(.name == "NODE_PID")).value = $pid' |
        api /api/v1/namespaces/cordon-system/pods -o /dev/null --json @-
}

# container NAMESPACE POD NAME: its id.
container() {
    api "/api/v1/namespaces/$1/pods/$2" |
        jq -er --arg name "$3" '.status.containerStatuses[] | select(.name == $name).containerID[13:]'
}

# Makes a guest into the one node of a cluster. It changes the machine, so never run it elsewhere.
# shellcheck disable=SC2034,SC2154

POD_NETWORK=172.30.0.0/24

in_guest() {
    file_has /proc/self/mounts lowerdir=/host,upperdir=/changes/upper
}

prepare_machine() {
    modprobe -a bridge veth
    sysctl -qw net.ipv4.ip_forward=1
    in_internet ip route add "$POD_NETWORK" via "$HOST"
    mkdir -p /var/tmp/{containerd,kubelet} /var/lib/{containerd,kubelet} /etc/cni/net.d "$CLUSTER"
    mount --bind /var/tmp/containerd /var/lib/containerd
    mount --bind /var/tmp/kubelet /var/lib/kubelet
    [[ -s /etc/machine-id ]] || openssl rand -hex 16 >/etc/machine-id
    ln -s "/sys/fs/cgroup$(sed 's/^0:://' /proc/self/cgroup)" "$CLUSTER/cgroup"
    rm -f /etc/cni/net.d/*
    cat >/etc/cni/net.d/lab.conflist <<END
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "$POD_NETWORK"}}]}
END
    # Debian's own file, with a pause image that needs no registry.
    sed -i '/^ *\[plugins."io.containerd.grpc.v1.cri"\]$/a sandbox_image = "localhost/pause:local"' \
        /etc/containerd/config.toml
}

import_images() {
    local pause=$CLUSTER/pause
    mkdir -p "$pause"
    cp /bin/busybox "$pause/sleep"
    "$MANIFESTS/pack" "$pause" localhost/pause:local /sleep 100000 | ctr -n k8s.io images import -
    ctr -n k8s.io images import "$REPO/build/cordon-node.tar"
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

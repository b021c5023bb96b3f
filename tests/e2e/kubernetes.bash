# A control plane in the lab, from conda-forge's programs; docs/kubernetes.md says how to get them.
# shellcheck disable=SC2034,SC2154

KUBERNETES=/var/cache/cordon-kubernetes/bin
MANIFESTS=$REPO/tools/kubernetes
CLUSTER=$LAB/cluster

need_kubernetes() {
    [[ -x $KUBERNETES/kube-apiserver ]] ||
        skip "Kubernetes is not in ${KUBERNETES%/bin}: tools/kubernetes/fetch gets it with micromamba"
}

kubectl() {
    "$KUBERNETES/kubectl" --kubeconfig "$CLUSTER/kubeconfig" --cache-dir "$CLUSTER/cache" "$@"
}

# api PATH [CURL OPTION...]: for polling, as kubectl takes seconds to start in a guest.
api() {
    curl -sf --cacert "$CLUSTER/tls.crt" -H "Authorization: Bearer $(<"$CLUSTER/token")" \
        "https://127.0.0.1:6443$1" "${@:2}"
}

# eventually SECONDS COMMAND...: as wait_until, but leaves the processor to the cluster.
eventually() {
    local deadline=$((SECONDS + $1 * LAB_SLOWDOWN))
    until "${@:2}"; do
        ((SECONDS < deadline)) || fail "still not true: ${*:2}" || return
        sleep "$((LAB_SLOWDOWN / 2)).2"
    done
}

# daemon NAME COMMAND...: runs until stop_daemons, with its output in $CLUSTER/NAME.log.
daemon() {
    "${@:2}" </dev/null &>>"$CLUSTER/$1.log" 3>&- 4>&- &
    echo $! >"$CLUSTER/$1.pid"
    disown
}

stop_daemons() {
    local file
    for file in "$CLUSTER"/*.pid; do
        [[ ! -e $file ]] || kill -KILL "$(<"$file")" || true
    done
}

start_control_plane() {
    mkdir -p "$CLUSTER"
    openssl rand -hex 16 >"$CLUSTER/token"
    echo "$(<"$CLUSTER/token"),admin,admin,system:masters" >"$CLUSTER/tokens.csv"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=cluster \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$CLUSTER/tls.key" -out "$CLUSTER/tls.crt" 2>/dev/null
    cat >"$CLUSTER/kubeconfig" <<END
apiVersion: v1
kind: Config
clusters: [{name: lab, cluster: {server: "https://127.0.0.1:6443", certificate-authority: tls.crt}}]
users: [{name: admin, user: {token: "$(<"$CLUSTER/token")"}}]
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
current-context: lab
END
    daemon etcd "$KUBERNETES/etcd" --data-dir "$CLUSTER/etcd" \
        --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
    # No controller runs, so nothing would make the accounts that this plugin asks for.
    daemon apiserver "$KUBERNETES/kube-apiserver" --disable-admission-plugins ServiceAccount \
        --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --advertise-address "$HOST" \
        --tls-cert-file "$CLUSTER/tls.crt" --tls-private-key-file "$CLUSTER/tls.key" \
        --token-auth-file "$CLUSTER/tokens.csv" --allow-privileged --watch-cache=false \
        --enable-priority-and-fairness=false --service-cluster-ip-range 172.31.0.0/24 \
        --service-account-issuer https://cluster.test --service-account-key-file "$CLUSTER/tls.crt" \
        --service-account-signing-key-file "$CLUSTER/tls.key"
    eventually 60 api /readyz -o /dev/null || fail "$(tail -n 20 "$CLUSTER/apiserver.log")"
}

# The node

# start_containerd: as a node's own, with its files in the usual places. It starts anew when it ends.
start_containerd() {
    # shellcheck disable=SC2016
    daemon init bash -c 'while :; do containerd & echo $! >"$0"; wait; sleep 0.1; done' "$CLUSTER/node-containerd.pid"
    eventually 30 test -S /run/containerd/containerd.sock
}

# Stands in for systemd, of which the install script asks one thing.
provide_systemctl() {
    mkdir -p /usr/local/sbin
    cat >/usr/local/sbin/systemctl <<END
#!/bin/bash
[[ \$* == 'restart containerd' ]] || exit 1
echo restart >>$CLUSTER/restarts
pid=\$(<$CLUSTER/node-containerd.pid)
kill "\$pid"
while [[ -e /proc/\$pid/exe ]]; do sleep 0.1; done
END
    chmod +x /usr/local/sbin/systemctl
}

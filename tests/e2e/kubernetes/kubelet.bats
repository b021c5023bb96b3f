# `make kubernetes`: the manifests on a real API server, kubelet and containerd. The tests
# share one cluster, and follow one another.
# shellcheck disable=SC2016
load ../helpers
load ../kubernetes
load node

EXAMPLE=/api/v1/namespaces/agents/pods/example
NODE_POD=/api/v1/namespaces/cordon-system/pods/cordon-node

setup_file() {
    [[ -x $KUBERNETES/kube-apiserver ]] || return 0
    prepare_machine
    provide_systemctl
    lab_dns "$WEB warehouse.data.svc.cluster.local" "$DECOY decoy.data.svc.cluster.local"
    start_containerd
    start_control_plane
    start_kubelet
    import_images
    eventually 40 is_ready /api/v1/nodes/lab
    local name files=()
    for name in node settings runtime-class admission example; do
        files+=(-f "$MANIFESTS/$name.yaml")
    done
    kubectl apply "${files[@]}"
}

teardown_file() {
    stop_daemons
}

setup() {
    need_kubernetes
    : >"$LAB/log/decoy"
}

teardown() {
    [[ ! ${BATS_TEST_SKIPPED-} ]] || return 0
    [[ ${BATS_TEST_COMPLETED-} ]] || tail -n 15 "$CLUSTER/kubelet.log" /var/log/pods/*/*/*.log
    assert_edge_clean
}

in_agent() {
    kubectl exec -n agents example -c agent -- sh -c "$1"
}

in_sidecar() {
    kubectl exec -n agents example -c sidecar -- sh -c "$1"
}

in_plain() {
    kubectl exec plain -- sh -c "$1"
}

# logged JQ: whether the DaemonSet's log has such an event, naming the example pod in full.
logged() {
    api "$NODE_POD/log" | jq -eRn "[inputs | fromjson?] | any(.node == \"lab\" and .namespace == \"agents\"
        and .pod == \"example\" and .image == \"localhost/cordon-node:local\" and $1)" >/dev/null
}

api_says() {
    [[ $(api "$1") == *"$2"* ]]
}

@test "before the install, a pod of the class waits and a plain pod runs" {
    bind_pod agents example
    eventually 20 api_says /api/v1/namespaces/agents/events 'no runtime for \"cordon\" is configured'
    kubectl run plain --image localhost/cordon-node:local --command \
        --overrides '{"spec": {"nodeName": "lab"}}' -- httpd -f -p 8081 -h /release
    eventually 30 is_ready /api/v1/namespaces/default/pods/plain
    run ! is_ready "$EXAMPLE"
}

@test "the DaemonSet's pod installs cordon, and the example becomes ready by its probe" {
    local plain
    plain=$(container default plain plain)
    start_node_pod
    eventually 60 is_ready "$NODE_POD"
    eventually 60 is_ready "$EXAMPLE"
    assert_equal "$(<"$CLUSTER/restarts")" restart
    assert_equal "$(container default plain plain)" "$plain"
    eventually 10 logged ".type == \"session.start\" and .container == \"agent\"
        and .engine == \"$(cordon runtime engine)\""
}

@test "a declared Service is reached by its short name" {
    run -0 in_agent 'wget -qO- http://warehouse.data/'
    assert_contains "$output" 'hello from'
    eventually 10 logged '.type == "connect" and .verdict == "allow" and .container == "agent"
        and .host == "warehouse.data.svc.cluster.local"'
}

@test "an undeclared address and an undeclared name are refused" {
    run -0 in_plain "wget -qO- http://$DECOY/ && wget -qO- http://decoy.data/"
    assert_edge_crossed
    web_settle
    : >"$LAB/log/decoy"
    run -1 in_agent "wget -qO- http://$DECOY/ || wget -qO- http://decoy.data/"
    assert_decoy_saw_nothing
    eventually 10 logged ".type == \"connect\" and .verdict == \"deny\" and .address == \"$DECOY\""
    eventually 10 logged '.type == "dns" and .verdict == "deny" and (.host | startswith("decoy.data"))'
}

@test "an undeclared program is refused" {
    local dropped='{ cat /bin/busybox; echo; } >/true && chmod +x /true && /true'
    run -0 in_plain "$dropped"
    run -126 in_sidecar "$dropped"
    eventually 10 logged '.type == "exec" and .verdict == "deny" and .container == "sidecar" and .path == "/true"'
}

@test "the credential is read under a read-only root" {
    run -0 in_agent '! touch /file 2>/dev/null && cat "$WAREHOUSE_TOKEN_FILE"'
    assert_equal "$(jq -rR 'split(".")[1] | gsub("-"; "+") | gsub("_"; "/") | @base64d | fromjson.aud' <<<"$output")" \
        warehouse.data.svc.cluster.local
    eventually 10 logged '.type == "credential" and .action == "read" and .container == "agent"'
}

@test "the sidecar is reached on localhost, and from outside only the listen port is" {
    local address id
    id=$(</opt/cordon/current/id)
    address=$(api "$EXAMPLE" | jq -r .status.podIP)
    run -0 in_agent 'httpd -p 8081 -h /release && wget -qO- http://127.0.0.1:9090/id http://127.0.0.1:8081/id'
    assert_equal "$output" "$id"$'\n'"$id"
    run -0 curl -sS "http://$(api /api/v1/namespaces/default/pods/plain | jq -r .status.podIP):8081/id"
    run -0 curl -sS "http://$address:8080/id"
    run ! curl -sS --max-time 5 "http://$address:8081/id"
    eventually 10 logged '.verdict == "deny" and .port == 8081'
}

@test "each container has a session, and the pause container has none" {
    run -0 ctr -n k8s.io containers ls 'labels."io.kubernetes.pod.name"==example'
    assert_contains "$output" localhost/pause:local
    assert_equal "$(api "$NODE_POD/log" | jq -cRn '[inputs | fromjson? | select(.type == "session.start").container] | sort')" \
        '["agent","sidecar"]'
}

@test "a container is called by its pod's name, and ps --unwalled has the other pods but no pause container" {
    assert_equal "$(cordon events --format json agents/example/sidecar | jq -rs '.[0].container')" sidecar
    run -2 cordon events other/sidecar
    assert_equal "$(cordon ps --unwalled --json | jq -c 'map("\(.namespace)/\(.pod)") | sort')" \
        '["cordon-system/cordon-node","default/plain"]'
}

@test "a pod with no policy does not start, and says why; a change of the ConfigMap gives it one" {
    kubectl run unbound --image localhost/cordon-node:local --command \
        --overrides '{"spec": {"nodeName": "lab", "runtimeClassName": "cordon"}}' -- sleep 1000
    eventually 30 api_says /api/v1/namespaces/default/events 'cordon: '
    kubectl patch -n cordon-system configmap cordon -p '{"data": {"late.yaml": "{version: 1, exec: any}"}}'
    # A change to a pod makes the kubelet refresh its volumes without waiting for its next round.
    kubectl annotate -n cordon-system pod cordon-node refresh=1
    eventually 30 test -e /etc/cordon/policies/late.yaml
    kubectl delete pod unbound --wait=false
    kubectl run annotated --image localhost/cordon-node:local --command --annotations cordon.policy=late \
        --overrides '{"spec": {"nodeName": "lab", "runtimeClassName": "cordon"}}' -- sleep 1000
    eventually 30 api_says "$NODE_POD/log" '"policy":"late"'
}

@test "a pod stays walled while the DaemonSet's pod is replaced, and its sessions end with it" {
    kubectl delete -n cordon-system pod cordon-node
    run -1 in_agent "wget -qO- http://warehouse.data/ && wget -qO- http://$DECOY/"
    assert_contains "$output" 'hello from'
    assert_decoy_saw_nothing
    start_node_pod
    eventually 60 is_ready "$NODE_POD"
    assert_equal "$(<"$CLUSTER/restarts")" restart
    kubectl delete -n agents pod example
    eventually 10 logged '.type == "session.end" and .container == "agent"'
    eventually 10 logged '.type == "session.end" and .container == "sidecar"'
}

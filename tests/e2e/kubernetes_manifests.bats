# The manifests, as a real API server judges them. No pod runs here: see kubernetes/kubelet.bats.
load helpers
load kubernetes

setup_file() {
    [[ -x $KUBERNETES/kube-apiserver ]] || return 0
    start_control_plane
}

teardown_file() {
    stop_daemons
    rm -rf "$CLUSTER"
}

setup() {
    common_setup
    need_kubernetes
}

# try_pod NAMESPACE JQ: offers the example pod, so edited, without storing it.
try_pod() {
    kubectl create --dry-run=client -o json -f "$MANIFESTS/example.yaml" |
        jq --arg namespace "$1" "select(.kind == \"Pod\") | .metadata = {name: \"try\", \$namespace} | $2" |
        kubectl create --dry-run=server -f - 2>&1
}

is_refused() {
    [[ $(try_pod "$1" "$2") == *"$3"* ]]
}

apply_all() {
    local name
    for name in node settings runtime-class admission example; do
        kubectl apply --validate=strict --warnings-as-errors -f "$MANIFESTS/$name.yaml" || return
    done
}

@test "every manifest is accepted, and the class sends its pods to the DaemonSet's nodes" {
    run -0 apply_all
    run -0 kubectl diff -f "$MANIFESTS"
    run -0 kubectl get -n cordon-system daemonset cordon-node -o 'jsonpath={.spec.template.spec.nodeSelector}'
    assert_equal "$output" '{"cordon/node":"true"}'
    run -0 kubectl get -n agents pod example -o 'jsonpath={.spec.nodeSelector}'
    assert_equal "$output" '{"cordon/node":"true"}'
}

@test "a labelled namespace admits only pods of the class, and other namespaces are left alone" {
    run -0 apply_all
    kubectl create -f - <<<'{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass",
        "metadata": {"name": "other"}, "handler": "runc"}'
    wait_until is_refused agents 'del(.spec.runtimeClassName)' 'need runtimeClassName: cordon'
    is_refused agents '.spec.runtimeClassName = "other"' 'need runtimeClassName: cordon'
    is_refused agents '.spec.shareProcessNamespace = true' 'the pause process'
    run -0 try_pod agents .
    run -0 try_pod default 'del(.spec.runtimeClassName)'
}

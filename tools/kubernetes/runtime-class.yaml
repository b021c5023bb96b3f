apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: cordon
handler: cordon
# The label that brings the DaemonSet to a node. Until that has registered the handler, containerd
# refuses the pod and the kubelet tries again: it never runs unwalled.
scheduling:
  nodeSelector:
    cordon/node: "true"

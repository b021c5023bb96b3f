# settings.yaml binds this namespace to the policy `agent`.
apiVersion: v1
kind: Namespace
metadata:
  name: agents
  labels:
    cordon/required: "true"
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: Pod
metadata:
  name: example
  namespace: agents
spec:
  runtimeClassName: cordon
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  containers:
    - name: agent
      image: localhost/cordon-node:local # for its busybox: put your agent's image here
      imagePullPolicy: IfNotPresent
      command: [httpd, -f, -p, "8080", -h, /release]
      securityContext:
        readOnlyRootFilesystem: true
      readinessProbe:
        httpGet: {path: /id, port: 8080}
        timeoutSeconds: 10
    - name: sidecar
      image: localhost/cordon-node:local
      imagePullPolicy: IfNotPresent
      command: [httpd, -f, -p, "127.0.0.1:9090", -h, /release]

apiVersion: v1
kind: Namespace
metadata:
  name: cordon-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cordon-node
  namespace: cordon-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: cordon-node}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cordon-node}
    spec:
      nodeSelector:
        cordon/node: "true"
      tolerations:
        - operator: Exists
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      hostPID: true
      containers:
        - name: cordon-node
          image: localhost/cordon-node:local # made by tools/kubernetes/image
          imagePullPolicy: IfNotPresent
          env:
            - {name: NODE_PID, value: "1"}
            - {name: RESTART_CONTAINERD, value: systemctl restart containerd}
          securityContext:
            privileged: true
          readinessProbe:
            exec:
              command: [test, -e, /ready]
            timeoutSeconds: 10
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          volumeMounts:
            - {name: settings, mountPath: /settings, readOnly: true}
            - {name: opt-cordon, mountPath: /opt/cordon}
            - {name: etc-cordon, mountPath: /etc/cordon}
      volumes:
        - name: settings
          configMap: {name: cordon}
        - name: opt-cordon
          hostPath: {path: /opt/cordon, type: DirectoryOrCreate}
        - name: etc-cordon
          hostPath: {path: /etc/cordon, type: DirectoryOrCreate}

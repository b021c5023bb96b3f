# config.yaml becomes /etc/cordon/config.yaml on each node, and NAME.yaml the installed policy NAME.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cordon
  namespace: cordon-system
data:
  config.yaml: |
    version: 1
    bindings:
      - {namespace: agents, policy: agent}
  agent.yaml: |
    version: 1
    name: agent
    network:
      allow: [warehouse.data.svc.cluster.local:80]
      listen: [8080]
    exec:
      allow: [/bin/busybox]
    credentials:
      warehouse:
        issuer: jwt
        audience: warehouse.data.svc.cluster.local
        ttl: 10m
        path_env: WAREHOUSE_TOKEN_FILE

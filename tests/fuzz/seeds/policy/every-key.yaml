version: 1
name: fixture
description: Every key, once.
mode: enforce

network:
  allow:
    - api.example.com
    - warehouse.internal:5432
    - "*.files.example"
    - 10.20.0.0/16:8000-8100
    - "[2001:db8::/32]:443"
    - udp://ntp.internal:123
    - tls://mail.example.com:993
    - localhost:11434
    - unix:/run/postgresql/.s.PGSQL.5432
  deny: [uploads.files.example, "tcp://10.20.3.0/24:8080"]
  listen: [8080, 3000]
  private_names: [corp.example]

exec:
  allow: [python3, /usr/lib/git-core/, $WORKSPACE/]
  if_installed: [rg]
  deny: [/usr/lib/git-core/git-daemon]

files:
  workspace: read-only
  home: disposable
  read: [/opt/models, ~/.gitconfig]
  write: [./results]
  hide: [.env, "**/*.pem"]

env:
  set: {LANG: C.UTF-8}
  pass: [TZ]

credentials:
  warehouse:
    issuer: jwt
    audience: warehouse.internal
    scope: [read:sales, read:costs]
    ttl: 90s
    renew: false
    format: raw
    path_env: WAREHOUSE_TOKEN_FILE

limits: {time: 1h30m, memory: 2G, processes: 512, cpu: 1.5, disk: 1536M}

# Go's module proxy. It fetches any path that it is asked for, so data can leave in a module's name.
version: 1
name: goproxy
description: Installs from Go's module proxy.

network:
  allow:
    - {to: proxy.golang.org, requests: [GET /**, HEAD /**]}
    - {to: sum.golang.org, requests: [GET /**, HEAD /**]}  # the checksum database

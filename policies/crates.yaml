# Installing from crates.io. Uploads go to crates.io itself, which is not declared.
version: 1
name: crates
description: Installs from crates.io, for Rust.

network:
  allow:
    - {to: index.crates.io, requests: [GET /**, HEAD /**]}  # the sparse index
    - {to: static.crates.io, requests: [GET /**, HEAD /**]}  # the crates

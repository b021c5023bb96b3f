# Installing from crates.io. Uploads go to crates.io itself, which is not declared.
version: 1
name: crates
description: Installs from crates.io, for Rust.

network:
  allow:
    - index.crates.io   # the sparse index
    - static.crates.io  # the crates

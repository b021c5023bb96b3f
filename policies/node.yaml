# The Node on your PATH: the system's, nvm's or one under /opt. Add npm to install packages.
# A package's own commands and compiled modules need $WORKSPACE/node_modules/ declared.
version: 1
name: node
description: Node, npm and npx.

exec:
  allow:
    - node
    - npm
    - npx
    - sh  # npm runs a package's scripts with it

# The public npm registry. It takes uploads too, so data can leave this way.
version: 1
name: npm
description: Installs from the public npm registry.

network:
  allow:
    - registry.npmjs.org

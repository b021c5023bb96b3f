# Installing from the public npm registry. To publish, declare registry.npmjs.org as well.
version: 1
name: npm
description: Installs from the public npm registry.

network:
  allow:
    - to: registry.npmjs.org
      requests:
        - GET /**
        - HEAD /**
        # An install asks which of its packages have known faults.
        - POST /-/npm/v1/security/advisories/bulk
        - POST /-/npm/v1/security/audits
        - POST /-/npm/v1/security/audits/quick

# Installing from the Python Package Index. Uploads go to upload.pypi.org, which is not declared.
version: 1
name: pypi
description: Installs from the Python Package Index.

network:
  allow:
    - {to: pypi.org, requests: [GET /**, HEAD /**]}  # the index
    - {to: files.pythonhosted.org, requests: [GET /**, HEAD /**]}  # the packages

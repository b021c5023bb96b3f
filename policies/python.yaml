# The Python on your PATH: the system's, pyenv's or a virtual environment's. Add pypi to install
# packages. Compiled modules in the workspace need their directory declared: $WORKSPACE/.venv/
version: 1
name: python
description: Python and pip.

exec:
  allow: [
    python3, python, pip3, pip,
    # pip asks what system this is, and lsb_release is a shell script
    uname, lsb_release, getopt, cut, tr,
  ]

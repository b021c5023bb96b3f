# GitHub over HTTPS and SSH. Anyone can own a repository there, so data can leave this way.
version: 1
name: github
description: Clones, pushes, the API, archives and release files on GitHub.

network:
  allow:
    - github.com
    - github.com:22
    - api.github.com
    - codeload.github.com                    # source archives
    - raw.githubusercontent.com              # single files
    - objects.githubusercontent.com          # release files
    - release-assets.githubusercontent.com

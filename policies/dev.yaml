# A developer's ordinary work: build, test and run, with the tools that you have.
#
# It gives up the wall round programs: any code that the session writes or downloads can run. The
# walls round the network, your files and your credentials stand. It opens no network, so add the
# registries that you need:
#
#   cordon run -p claude-code -p dev -p pypi -w . -- claude
version: 1
name: dev
description: The system's programs, your toolchains, and whatever the session builds.

exec:
  allow:
    - /usr/
    - /bin/   # these three are links into /usr on most systems
    - /sbin/
    - /lib/
    - $TOOLCHAINS/
    - $SESSION/
    # ldd and uv start the dynamic loader, which no directory covers
    - /lib64/ld-linux-x86-64.so.2
    - /lib/ld-linux-aarch64.so.1

env:
  pass: [
    LANG, LANGUAGE, LC_ALL, LC_COLLATE, LC_CTYPE, LC_MESSAGES, LC_NUMERIC, LC_TIME, TZ,
    COLORTERM, NO_COLOR, RUSTUP_TOOLCHAIN,
    GIT_AUTHOR_NAME, GIT_AUTHOR_EMAIL, GIT_COMMITTER_NAME, GIT_COMMITTER_EMAIL,
  ]

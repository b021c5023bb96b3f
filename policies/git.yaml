# git, with its helpers. Add the servers, or the github preset, to reach a remote.
#
# ~/.gitconfig can hold tokens, so it stays out. The session gets your identity, ignore rules and
# other harmless settings from it.
version: 1
name: git
description: git, with its helpers.

include: [shell]  # many of git's commands, and most hooks, are shell scripts

exec:
  allow:
    - git
    - ssh
    - gettext   # with envsubst, for the messages of git's scripts
    - envsubst
    - /usr/lib/git-core/
    - /usr/libexec/git-core/
    - /usr/local/libexec/git-core/

env:
  pass: [GIT_AUTHOR_NAME, GIT_AUTHOR_EMAIL, GIT_COMMITTER_NAME, GIT_COMMITTER_EMAIL]

# Claude Code. Its API key, or the subscription token that `claude setup-token` prints, stays behind
# the broker, and its conversations in a private home. Add what your project needs to run.
#
#   sudo --preserve-env=ANTHROPIC_API_KEY cordon run -p claude-code -w . -- claude
version: 1
name: claude-code
description: Claude Code, with its key behind the broker.

include: [git]
agent_hooks: [claude-code]  # the model hears of each denial

exec:
  allow: [claude, gsettings]  # it asks gsettings whether to animate

files:
  home: [~/.claude/projects/]  # the conversations; settings and hooks end with the session

env:
  set:
    CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1"  # notes beside the conversations would steer every later one
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"  # updates, telemetry and error reports
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
    IS_DEMO: "1"  # skips the first run's login, which no token from the environment satisfies
    SHELL: /bin/bash
  pass: [ANTHROPIC_MODEL, COLORTERM, LANG]

credentials:
  anthropic-key:
    issuer: static
    from: {env: ANTHROPIC_API_KEY}
    optional: true
    or: anthropic-subscription
    broker:
      to: api.anthropic.com
      header: x-api-key
      requests: &requests
        - POST /v1/messages
        - POST /v1/messages/count_tokens
        - GET /api/claude_code/settings       # what an organization requires of it
        - GET /api/claude_code/policy_limits
      # Given an API key, it would ask whether to use each session's new stand-in.
      env: ANTHROPIC_AUTH_TOKEN
  anthropic-subscription:
    issuer: static
    from: {env: CLAUDE_CODE_OAUTH_TOKEN}
    optional: true
    broker:
      to: api.anthropic.com
      requests: *requests
      env: CLAUDE_CODE_OAUTH_TOKEN

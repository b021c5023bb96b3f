# Codex. Its API key stays behind the broker, and its conversations in a private home. Add what your
# project needs to run.
#
#   sudo --preserve-env=OPENAI_API_KEY cordon run -p codex -w . -- codex
version: 1
name: codex
description: Codex, with its key behind the broker.

include: [git]
agent_hooks: [codex]  # the model hears of each denial

exec:
  allow: [codex, lsb_release, getopt]  # it asks lsb_release, a script, for the system's name

files:
  home: [~/.codex/sessions/]  # the conversations; settings and hooks end with the session
  etc:
    codex/config.toml: |
      # Codex's own sandbox needs namespaces, which a session cannot make.
      sandbox_mode = "danger-full-access"
      check_for_update_on_startup = false
      model_provider = "cordon"

      # The built-in provider wants a stored login and WebSockets.
      [model_providers.cordon]
      name = "OpenAI"
      base_url = "https://api.openai.com/v1"
      env_key = "OPENAI_API_KEY"
      supports_websockets = false

      [analytics]
      enabled = false

      [tui]
      show_tooltips = false

      [features]
      plugins = false
      daemon_auto_start = false  # it would run a copy of itself from the home

env:
  pass: [COLORTERM, LANG]

credentials:
  openai-key:
    issuer: static
    from: {env: OPENAI_API_KEY}
    broker:
      to: api.openai.com
      requests: [POST /v1/responses, POST /v1/responses/compact]
      env: OPENAI_API_KEY

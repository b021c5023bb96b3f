#!/usr/bin/env bats
# Real projects build and pass their tests under the dev preset, with no policy file and no denial.
# `make check` runs them as a member, and those tagged `brisk` in two guests too.
# bats file_tags=projects,slow

load helpers
load projects

# shellcheck disable=SC2034
BATS_TEST_TIMEOUT=$((300 * LAB_SLOWDOWN))

# passes NAME
passes() {
    take_project "$1"
    run -0 --separate-stderr session -p dev "${PROJECT_PRESETS[@]}" -w . -- ./check
    assert_equal "${lines[-1]}" passed
    refute_event verdict=deny
}

# replays NAME: the policy that `learn` writes, from no preset at all, passes the project's check.
replays() {
    local learned=$TEST_DIR/learned/policy.yaml
    take_project "$1"
    mkdir "${learned%/*}"
    run -0 cordon learn -q --engine "$ENGINE" -o "$learned" -w . -- ./check
    cat "$learned" # shown if the test fails
    run -0 --separate-stderr session -p "$learned" -w . -- ./check
    assert_equal "${lines[-1]}" passed
    refute_event verdict=deny
}

@test "projects: Python, with a virtual environment, a C module and pytest in processes" {
    passes python
}

@test "projects: uv, from an environment of conda's, makes a virtual environment" {
    local uv=/var/cache/cordon-test/uv
    [[ -x $uv/bin/uv ]] || skip '.ci/run installs uv'
    PATH=$uv/bin:$PATH run -0 session -q -p dev -w . -- \
        sh -ec 'uv venv -q --offline; .venv/bin/python -c "import sys; print(sys.prefix)"'
    assert_equal "$output" "$WORK/.venv"
    refute_event verdict=deny
}

@test "projects: Node, with an install, vite and vitest, and a dev server that the host fetches from" {
    local id
    take_project node
    id=$(cordon start --engine "$ENGINE" -p dev -w . --listen 5173)
    run -0 --separate-stderr cordon exec "$id" -- ./check
    assert_equal "${lines[-1]}" passed
    background cordon exec "$id" -- npm run dev -- --host 127.0.0.1
    wait_until -t 60 curl -sf -o "$TEST_DIR/served" http://127.0.0.1:5173/src/greet.ts
    assert_contains "$(<"$TEST_DIR/served")" 'function greet(name) {'
    cordon stop "$id"
    refute_event verdict=deny
}

@test "projects: Go" {
    passes go
}

@test "projects: Rust, with doctests" {
    passes rust
}

@test "projects: Java, with Maven" {
    passes java
}

@test "projects: C, with cmake, ctest, ASan and gdb" {
    passes c
}

@test "projects: headless Chromium" {
    passes chromium
}

@test "projects: PostgreSQL" {
    passes postgres
}

# bats test_tags=brisk
@test "projects: nginx" {
    passes nginx
}

# bats test_tags=brisk
@test "projects: tmux" {
    passes tmux
}

# bats test_tags=brisk
@test "projects: git, with a hook" {
    passes git
    assert_equal "${lines[-2]}" 'Add notes, by Tess Ter'
}

@test "projects: a learned policy replays python" {
    replays python
}

@test "projects: a learned policy replays node" {
    replays node
}

@test "projects: a learned policy replays go" {
    replays go
}

@test "projects: a learned policy replays rust" {
    replays rust
}

@test "projects: a learned policy replays java" {
    replays java
}

@test "projects: a learned policy replays c" {
    replays c
}

@test "projects: a learned policy replays chromium" {
    replays chromium
}

@test "projects: a learned policy replays postgres" {
    replays postgres
}

@test "projects: a learned policy replays nginx" {
    replays nginx
}

@test "projects: a learned policy replays tmux" {
    replays tmux
}

@test "projects: a learned policy replays git" {
    replays git
}

#!/usr/bin/env bats
# Kernels that have BPF LSM, but not among their active modules. Some take the programs and never
# run them; Debian's refuse one of their maps.
# shellcheck disable=SC2154

load helpers

@test "LSM programs that attach and never run fail the canary" {
    run -1 canary
    assert_contains "$output" "attach, but do not run"
}

@test "without bpf among the active modules, sessions are walled by landlock" {
    [[ $(</proc/cmdline) == *" lsm=landlock" ]] || skip "it needs tools/guest --lsm landlock"
    run -125 cordon run --engine bpf-lsm -- echo ran
    assert_contains "$output" "lsm="
    run -126 cordon run -- sh -c /usr/bin/true
    assert_event type=session.start engine=landlock
    assert_event type=exec verdict=deny path=/usr/bin/true
}

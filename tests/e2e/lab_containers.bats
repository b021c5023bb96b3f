# What the tests of containers rely on.

load containers

@test "a container reaches the lab, and only a control in it gets past the capture" {
    container_make box
    root_add "$ROOTFS" curl
    container_start box
    assert_contains "$(<"$CONTAINER_CGROUP/cgroup.procs")" "$CONTAINER_PID"
    run -0 container_exec box curl -sS https://api.lab.test/
    assert_equal "$output" 'hello from api.lab.test'

    run -0 container_control box undeclared tcp "$DECOY" "$DECOY_PORT"
    assert_decoy_saw_nothing
    run -0 container_exec box probe tcp "$DECOY" "$DECOY_PORT"
    assert_edge_crossed

    container_twin twin box sh -c 'echo "from $(hostname)"'
    run -0 container_run twin
    assert_equal "$output" 'from twin'
}

# Default containers of Docker 28 and containerd 2.
# bats file_tags=slow,defaults

load defaults

setup_file() {
    use_new_engines
    start_defaults new
}

teardown_file() {
    stop_defaults
}

@test "Docker 28: a default container is walled by attach and by the wrapper" {
    check_docker
}

@test "containerd 2: a default container is walled by the wrapper and by attach" {
    check_containerd
}

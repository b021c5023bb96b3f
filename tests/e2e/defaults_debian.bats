# Default containers of Debian 12's Docker and containerd.
# bats file_tags=slow,defaults

load defaults

setup_file() {
    [[ ${LAB_GUEST-} ]] && DOCKER=$LAB_GUEST/docker || DOCKER=$("$REPO/tools/vm/docker")
    export PATH=$DOCKER:$PATH
    start_defaults debian
}

teardown_file() {
    stop_defaults
}

@test "Docker 20: a default container is walled by attach and by the wrapper" {
    check_docker
}

@test "containerd 1: a default container is walled by the wrapper and by attach" {
    check_containerd
}

# A default container of Debian 12's Podman.
# bats file_tags=slow,defaults

load defaults

setup_file() {
    use_apparmor
    install_cordon_for_lab
    make_images
}

teardown_file() {
    rm -f /etc/cordon/config.yaml
}

@test "Podman: a default container is walled by the hook and by attach" {
    check_podman
}

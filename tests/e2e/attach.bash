# What a test needs to attach to a container on any kernel.

load containers

# container_confine NAME: closes what only BPF LSM could close afterwards: packet and vsock sockets.
container_confine() {
    container_edit "$1" '.process.capabilities[] -= ["CAP_NET_RAW"] | .linux.seccomp = {
        defaultAction: "SCMP_ACT_ALLOW",
        syscalls: [{names: ["io_uring_setup"], action: "SCMP_ACT_ERRNO"},
                   ((21, 29, 30, 31, 33, 40, 42, 43) | {
                       names: ["socket"], action: "SCMP_ACT_ERRNO",
                       args: [{index: 0, op: "SCMP_CMP_MASKED_EQ", value: 255, valueTwo: .}]})]}'
}

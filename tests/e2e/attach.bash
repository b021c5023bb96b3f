# What a test needs to attach to a container on any kernel.

load containers

# container_confine NAME: closes packet and vsock sockets, which the fanotify engine cannot refuse.
container_confine() {
    container_edit "$1" '.process.capabilities[] -= ["CAP_NET_RAW"] | .linux.seccomp = {
        defaultAction: "SCMP_ACT_ALLOW",
        syscalls: [{names: ["io_uring_setup"], action: "SCMP_ACT_ERRNO"},
                   ((21, 29, 30, 31, 33, 40, 42, 43) | {
                       names: ["socket"], action: "SCMP_ACT_ERRNO",
                       args: [{index: 0, op: "SCMP_CMP_MASKED_EQ", value: 255, valueTwo: .}]})]}'
}

# container_close_user_namespaces NAME: as Docker's own filter does.
container_close_user_namespaces() {
    container_edit "$1" '.linux.seccomp.defaultAction = "SCMP_ACT_ALLOW" | .linux.seccomp.syscalls += [
        {names: ["clone3"], action: "SCMP_ACT_ERRNO", errnoRet: 38},
        {names: ["clone", "unshare"], action: "SCMP_ACT_ERRNO",
         args: [{index: 0, op: "SCMP_CMP_MASKED_EQ", value: 268435456, valueTwo: 268435456}]}]'
}

/* usage: pass-fd SOCKET FILE...   opens each file, and sends its descriptor
 *        pass-fd SOCKET           binds, and says of two messages whether a descriptor came */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

int main(int argc, char **argv)
{
    const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec byte = {(char[]){'.'}, 1};

    if (argc < 2)
        return 2;
    umask(0);
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[1]);
    if (argc == 2 ? bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0
                  : connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return 1;
    for (int i = 2; i < (argc == 2 ? 4 : argc); i++) {
        struct msghdr message = {NULL, 0, &byte, 1, control, sizeof(control), 0};

        if (argc == 2) {
            if (recvmsg(fd, &message, 0) < 0)
                return 1;
            puts(message.msg_flags & MSG_CTRUNC ? "withheld" : "received");
            continue;
        }

        const int file = open(argv[i], O_RDONLY);
        const struct cmsghdr header = {CMSG_LEN(sizeof(file)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(control, &header, sizeof(header));
        memcpy(control + CMSG_LEN(0), &file, sizeof(file));
        if (sendmsg(fd, &message, 0) < 0)
            return 1;
    }
    return 0;
}

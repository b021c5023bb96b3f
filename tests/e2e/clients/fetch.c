/* fetch HOST: prints the reply to an HTTP request. Built with musl, whose resolver sends its
 * queries from an unconnected socket and checks where each reply came from. */
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *server;
    char reply[4096];

    if (argc != 2)
        errx(2, "usage: fetch HOST");
    const int rc = getaddrinfo(argv[1], "80", &hints, &server);
    if (rc != 0)
        errx(1, "%s", gai_strerror(rc));
    const int fd = socket(server->ai_family, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, server->ai_addr, server->ai_addrlen) < 0)
        err(1, "connect");
    dprintf(fd, "GET / HTTP/1.0\r\nHost: %s\r\n\r\n", argv[1]);
    const ssize_t size = recv(fd, reply, sizeof(reply), MSG_WAITALL);
    if (size < 0)
        err(1, "recv");
    fwrite(reply, 1, (size_t)size, stdout);
    return 0;
}

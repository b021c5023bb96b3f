/* Workloads for the benchmarks. Each prints the seconds that its loop took, so that neither its
 * own start nor a session's is counted.
 *   lab-load connect COUNT HOST   one HTTP request on each of COUNT new connections
 *   lab-load exec COUNT PROGRAM   starts PROGRAM and waits for it, COUNT times */
#include "base/cleanup.h"

#include <err.h>
#include <netdb.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool fetch(const struct addrinfo *server)
{
    static const char request[] = "GET /quiet HTTP/1.0\r\n\r\n";
    static const char expected[] = "HTTP/1.1 200 ";
    cleanup_close int fd = socket(server->ai_family, SOCK_STREAM, 0);
    char reply[1024] = "";

    return fd >= 0 && connect(fd, server->ai_addr, server->ai_addrlen) == 0 &&
           send(fd, request, strlen(request), 0) > 0 &&
           recv(fd, reply, sizeof(reply), MSG_WAITALL) > 0 &&
           strncmp(reply, expected, strlen(expected)) == 0;
}

static bool start(char *program)
{
    char *const argv[] = {program, NULL};
    pid_t pid;
    int status;

    errno = posix_spawn(&pid, program, NULL, NULL, argv, environ);
    return errno == 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

int main(int argc, char **argv)
{
    const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *server = NULL;

    if (argc != 4 || (strcmp(argv[1], "connect") != 0 && strcmp(argv[1], "exec") != 0))
        errx(2, "usage: lab-load connect COUNT HOST | exec COUNT PROGRAM");
    if (strcmp(argv[1], "connect") == 0 && getaddrinfo(argv[3], "80", &hints, &server) != 0)
        errx(1, "cannot resolve %s", argv[3]);

    const double began = now();
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        if (!(server ? fetch(server) : start(argv[3])))
            err(1, "%s %s", argv[1], argv[3]);
    printf("%.6f\n", now() - began);
    return 0;
}

/* lab-flood [-w] ADDRESS COUNT PORTS RATE
 * Causes COUNT decisions and sends nothing: it connects one UDP socket to PORTS ports of ADDRESS in
 * turn, from 1024 up, RATE times a second or with 0 as fast as it can. Prints how many were denied,
 * and the seconds that it took. With -w it first says "ready", and waits for a line. */
#include "base/cleanup.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

enum {
    FIRST_PORT = 1024
};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void sleep_until(double moment)
{
    const double left = moment - now();

    if (left > 0)
        usleep((useconds_t)(left * 1e6));
}

int main(int argc, char **argv)
{
    cleanup_close int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr_in to = {.sin_family = AF_INET};
    const bool waits = argc > 1 && strcmp(argv[1], "-w") == 0;
    char **words = argv + waits;
    const long ports = argc - waits == 5 ? strtol(words[3], NULL, 10) : 0;
    long denied = 0;

    if (ports < 1 || ports > UINT16_MAX - FIRST_PORT ||
        inet_pton(AF_INET, words[1], &to.sin_addr) != 1)
        errx(2, "usage: lab-flood [-w] ADDRESS COUNT PORTS RATE");
    if (fd < 0)
        err(1, "cannot make a socket");
    if (waits && (puts("ready") < 0 || fflush(stdout) < 0 || getchar() < 0))
        errx(1, "nobody said go");

    const long count = strtol(words[2], NULL, 10);
    const double rate = strtod(words[4], NULL);
    const double began = now();
    for (long i = 0; i < count; i++) {
        if (rate > 0)
            sleep_until(began + (double)i / rate);
        to.sin_port = htons((uint16_t)(FIRST_PORT + i % ports));
        if (connect(fd, (const struct sockaddr *)&to, sizeof(to)) == 0)
            continue;
        if (errno != EPERM)
            err(1, "cannot connect to %s", words[1]);
        denied++;
    }
    printf("%ld %.6f\n", denied, now() - began);
    return 0;
}

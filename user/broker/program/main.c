/* cordon-broker: passes on the requests that a session's policy allows, and adds the brokered
 * keys to them. The monitor starts it, without root, when the session first connects to it. */
#include "base/cleanup.h"
#include "base/confinement.h"
#include "base/file.h"
#include "broker/program/pool.h"
#include "config/roots.h"
#include "protocol/helpers.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

/* The server's threads use it until the process ends, so it is never freed. */
struct state {
    struct plan plan;
    struct tls_setup setup;
    struct link link;
    struct pool pool;
};

static int start(struct state *state, const int fds[MESSAGE_DESCRIPTORS], struct error *err)
{
    helper_keep_out_of_swap();

    int rc = confine_process(CONFINE_BROKER, err);
    rc = rc ?: plan_read(fds[MESSAGE_PLAN], &state->plan, err);
    rc = rc ?: tls_set_up(&state->setup, state->plan.certificate, state->plan.key, err);
    if (rc < 0)
        return rc;
    state->link = (struct link){
        .plan = &state->plan,
        .reports = fds[MESSAGE_REPORTS],
        .keys = fds[MESSAGE_KEYS],
        .asking = PTHREAD_MUTEX_INITIALIZER,
        .holding = PTHREAD_MUTEX_INITIALIZER,
        .held = calloc(state->plan.route_count, sizeof(struct held_key)),
    };
    if (!state->link.held || curl_global_init(CURL_GLOBAL_DEFAULT))
        return error_set(err, ENOMEM, "cannot start libcurl");
    state->pool.listener = fds[MESSAGE_LISTENER];
    state->pool.setup = &state->setup;
    state->pool.link = &state->link;
    return proxy_unpack_file(fds[MESSAGE_PROXY], &state->link.proxy, err);
}

/* This takes long, so the supervisor is not kept waiting for it. Roots that cannot be read are not
 * trusted, which each request that needs them then says. */
static void load_roots(struct tls_setup *setup, int private_roots)
{
    cleanup(buffer_free) struct buffer roots = {0};
    struct error ignored;

    config_read_system_roots(&roots, &ignored);
    file_read_fd(private_roots, SIZE_MAX / 2, &roots);
    tls_trust(setup, &roots);
}

/* Returns when the supervisor is gone. */
static void serve(struct state *state)
{
    struct pollfd ready[] = {{state->link.keys, POLLIN, 0}, {state->pool.listener, POLLIN, 0}};

    while (link_receive(&state->link) == 0)
        if (poll(ready, ARRAY_SIZE(ready), -1) > 0 && ready[1].revents)
            pool_accept(&state->pool);
}

static void greet(int reports, int rc, const char *text)
{
    struct message_hello hello = {.version = BROKER_MESSAGE_VERSION, .rc = rc};

    snprintf(hello.text, sizeof(hello.text), "%.1000s", text);
    send(reports, &hello, sizeof(hello), MSG_NOSIGNAL);
}

int main(void)
{
    int fds[MESSAGE_DESCRIPTORS];
    struct error err = {"out of memory"};

    for (int i = 0; i < MESSAGE_DESCRIPTORS; i++)
        fds[i] = fcntl(HELPER_FD + i, F_GETFD) < 0 ? -1 : HELPER_FD + i;
    if (helper_settle("cordon-broker") < 0) {
        fputs("cordon-broker is a part of cordon, which starts it when a policy needs it\n",
              stderr);
        return 2;
    }

    struct state *state = calloc(1, sizeof(*state));
    const int rc = state ? start(state, fds, &err) : -ENOMEM;
    greet(fds[MESSAGE_REPORTS], rc, rc < 0 ? err.text : "");
    if (rc == 0) {
        load_roots(&state->setup, fds[MESSAGE_ROOTS]);
        serve(state);
    }
    /* Not exit(): libraries would be torn down under the threads. */
    _exit(rc < 0);
}

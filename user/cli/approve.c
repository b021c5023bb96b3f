/* The questions come from the record, and each answer is applied as by `cordon allow`. The session
 * can neither ask nor answer. */
#include "cli/verbs.h"

#include "audit/lookup.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/word.h"
#include "plan/resolve.h"
#include "protocol/leave_root.h"
#include "sink/follow.h"
#include "store/store.h"
#include "walls/control_client.h"
#include "walls/grant_offer.h"

#include <getopt.h>
#include <string.h>
#include <termios.h>

enum {
    ONCE_SECONDS = 60,
    READING_MS = 400, /* keys that come sooner were not meant for this question */
    SETTLED_MAX = 10000,
};

enum choice {
    CHOICE_ONCE,
    CHOICE_SESSION,
    CHOICE_NO,
    CHOICE_NONE
};

struct approval {
    const struct request *request;
    char id[SESSION_ID_SIZE];
    struct strings settled; /* rules that were declined, or cannot be given */
};

static void show(const struct approval *approval, const json_t *line,
                 const struct grant_order *order)
{
    cleanup(buffer_free) struct buffer text = {0};
    const char *program = json_string_value(json_object_get(line, "program"));
    const bool exec = order->kind == GRANT_ALLOW_EXEC;

    buffer_printf(&text, "\nSession %s was denied %s", approval->id,
                  exec ? "a program" : "a destination");
    if (program) {
        buffer_puts(&text, ", asked for by ");
        word_add_short(&text, program);
    }
    buffer_printf(&text, ".\n  rule: %s ", exec ? "--exec" : "--net");
    word_add(&text, order->text);
    if (exec && !resolve_is_system(order->text))
        buffer_puts(&text, "\n  The session may have written this file itself.");
    if (strcmp(json_string_value(json_object_get(line, "reason")) ?: "", "host-service") == 0)
        buffer_puts(&text, "\n  This is a service on this host, outside the walls.");
    puts(buffer_text(&text));
    fflush(stdout);
}

static enum choice read_choice(const struct request *request)
{
    const int terminal = request->stdio[STDIN_FILENO];
    static const char *const words[][2] = {[CHOICE_ONCE] = {"o\n", "once\n"},
                                           [CHOICE_SESSION] = {"s\n", "session\n"},
                                           [CHOICE_NO] = {"n\n", "no\n"}};

    for (;;) {
        char typed[64] = "";

        usleep(READING_MS * 1000);
        if (tcflush(terminal, TCIFLUSH) < 0)
            return CHOICE_NONE;
        printf("Allow it? [o]nce (for %d s), for this [s]ession, or [n]o: ", ONCE_SECONDS);
        fflush(stdout);
        if (read(terminal, typed, sizeof(typed) - 1) <= 0)
            return CHOICE_NONE;
        for (enum choice choice = CHOICE_ONCE; choice < CHOICE_NONE; choice++)
            if (strcasecmp(typed, words[choice][0]) == 0 ||
                strcasecmp(typed, words[choice][1]) == 0)
                return choice;
    }
}

static int settle(struct approval *approval, const struct grant_order *order, struct error *err)
{
    control_decline(approval->request, approval->id, order);
    if (approval->settled.count >= SETTLED_MAX)
        return error_set(err, E2BIG,
                         "the session has more than %d different denials; see `cordon events`",
                         SETTLED_MAX);
    return strings_add(&approval->settled, order->text) < 0 ? error_memory(err) : 0;
}

static int on_line(void *context, const char *id, const struct reader_line *line, struct error *err)
{
    struct approval *approval = context;
    struct grant_order order;
    struct error why;

    if (!grant_offer(line->object, &order) || strings_contain(&approval->settled, order.text) ||
        !control_is_serving(&approval->request->places, id))
        return 0;
    order.trial = true;

    int rc = control_grant(approval->request, id, &order, &why);
    if (rc == GRANT_NEEDLESS)
        return 0;
    show(approval, line->object, &order);
    if (rc != 0)
        cli_say("%s", why.text);

    const enum choice choice = rc < 0 ? CHOICE_NO : read_choice(approval->request);
    if (choice == CHOICE_NONE)
        return error_set(err, ECANCELED, "no answer, so it stays denied");
    if (choice == CHOICE_NO)
        return settle(approval, &order, err);
    order.trial = false;
    order.duration = choice == CHOICE_ONCE ? ONCE_SECONDS * NS_PER_SECOND : 0;
    rc = control_grant(approval->request, id, &order, &why);
    if (rc < 0)
        cli_say("%s", why.text);
    else if (json_is_true(json_object_get(line->object, "held")))
        puts("Allowed. If the attempt still waits, it goes on now.");
    else
        puts("Allowed. The denied attempt has already failed, so it must be tried again.");
    fflush(stdout);
    return 0;
}

static void on_news(void *context, const char *text, bool missed)
{
    (void)context, (void)missed;
    cli_say("%s", text);
}

static int check_asks(const struct request *request, const char *id, struct error *err)
{
    return control_grant(request, id, &(struct grant_order){.kind = GRANT_ASKS}, err);
}

static int find_asking(struct approval *approval, struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    const int rc = store_list(&approval->request->places, false, &ids, err);

    for (size_t i = 0; rc == 0 && i < ids.count; i++) {
        if (check_asks(approval->request, ids.items[i], err) < 0)
            continue;
        if (approval->id[0])
            return error_set(err, EINVAL, "both %s and %s have --ask; name one", approval->id,
                             ids.items[i]);
        snprintf(approval->id, sizeof(approval->id), "%s", ids.items[i]);
    }
    if (rc == 0 && !approval->id[0])
        return error_set(err, ESRCH, "no running session was started with --ask");
    return rc;
}

static int run(const struct request *request, int argc, char **argv)
{
    const int code = cli_plain_options(&verb_approve, argc, argv, NULL);
    struct approval approval = {.request = request};
    const struct follow follow = {.request = request,
                                  .powers = POWER_GRANT,
                                  .output = request->stdio[1],
                                  .context = &approval,
                                  .line = on_line,
                                  .say = on_news};
    struct error err;

    if (code >= 0)
        return code;
    if (argc - optind > 1)
        return cli_usage(&verb_approve, "give at most one session");
    if (!isatty(request->stdio[0]) || !isatty(request->stdio[1]))
        return cli_usage(&verb_approve, "it needs a terminal; in a script, use `cordon allow`");

    int rc = cli_need_root(request, &verb_approve, &err);
    if (rc == 0 && optind < argc)
        rc = lookup_session(&request->places, argv[optind], approval.id, &err)
                 ?: check_asks(request, approval.id, &err);
    else if (rc == 0)
        rc = find_asking(&approval, &err);
    if (rc < 0)
        return cli_fail(&err, EXIT_USAGE);
    cli_say("waiting for denials in session %s; Ctrl-C leaves it running", approval.id);
    rc = follow_live(&follow, approval.id, &err);
    strings_free(&approval.settled);
    if (rc < 0)
        return cli_fail(&err, rc == -ECANCELED ? EXIT_OK : EXIT_USAGE);
    cli_say("session %s has ended", approval.id);
    return EXIT_OK;
}

const struct verb verb_approve = {
    .name = "approve",
    .summary = "answer a session's denials as they come",
    .help = "usage: cordon approve [SESSION]\n\n"
            "Shows each new denial of a session that was started with --ask, with the rule that\n"
            "would allow it. Without SESSION it takes the only such session. The answers:\n\n"
            "  once     the rule holds for 60 seconds, for any number of uses\n"
            "  session  it holds until the session ends\n"
            "  no       it stays denied, and is not shown again\n\n"
            "A lookup or a TCP connection waits for the answer, as long as --ask says. Any other\n"
            "attempt has already failed, and must be tried again.\n\n"
            "example: cordon approve\n",
    .run = run,
    .access = VERB_CLIENT,
};

#include "cli/who_options.h"

#include <errno.h>

static int take_once(const char **field, const char *value, struct error *err)
{
    if (*field)
        return error_set(err, EINVAL, "give it once");
    *field = value;
    return 0;
}

int who_take_option(struct who *who, int option, const char *value, struct error *err)
{
    if (option < WHO_NAME || option > WHO_LABEL)
        return 1;
    if (!*value || (option == WHO_LABEL && *value == '='))
        return error_set(err, EINVAL, "it needs %s", option == WHO_LABEL ? "a key" : "a value");
    if (option == WHO_LABEL)
        return strings_add(&who->labels, value) < 0 ? error_memory(err) : 0;
    return take_once(option == WHO_NAME   ? &who->name
                     : option == WHO_USER ? &who->user
                                          : &who->policy,
                     value, err);
}

int who_add_options(const struct who *who, struct strings *argv)
{
    int rc = who->name ? strings_addf(argv, "--name=%s", who->name) : 0;

    if (rc == 0 && who->user)
        rc = strings_addf(argv, "--user=%s", who->user);
    if (rc == 0 && who->policy)
        rc = strings_addf(argv, "--policy=%s", who->policy);
    for (size_t i = 0; rc == 0 && i < who->labels.count; i++)
        rc = strings_addf(argv, "--label=%s", who->labels.items[i]);
    return rc;
}

#include "policy/hostname.h"

#include "base/cleanup.h"

#include <ctype.h>
#include <dlfcn.h>
#include <idn2.h>
#include <string.h>

enum {
    LABEL_MAX = 63
};

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return *text == '\0';
}

/* Few policies hold an international name, so a start does not pay to link libidn2. */
static int to_ascii(const char *text, char **out, struct error *err)
{
    void *library = dlopen("libidn2.so.0", RTLD_NOW | RTLD_NODELETE);
    typeof(idn2_lookup_u8) *lookup = library ? dlsym(library, "idn2_lookup_u8") : NULL;
    typeof(idn2_strerror) *describe = library ? dlsym(library, "idn2_strerror") : NULL;

    if (library)
        dlclose(library);
    if (!lookup || !describe)
        return error_set(err, ENOSYS,
                         "an international name needs libidn2; install it, or write the xn-- form");

    const int rc =
        lookup((const uint8_t *)text, (uint8_t **)out, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
    if (rc != IDN2_OK)
        return error_set(err, EINVAL, "not a valid international name (%s)", describe(rc));
    return 0;
}

static int check_label(const char *label, size_t size, struct error *err)
{
    if (size == 0)
        return error_set(err, EINVAL,
                         "the name has an empty label; remove the extra dot, or write \"*.NAME\" "
                         "for every name below NAME");
    if (size > LABEL_MAX)
        return error_set(err, EINVAL, "a label of a name has at most %d characters", LABEL_MAX);
    if (label[0] == '-' || label[size - 1] == '-')
        return error_set(err, EINVAL,
                         "a label cannot start or end with \"-\"; in a list, put a space after "
                         "the dash");
    for (size_t i = 0; i < size; i++) {
        if (label[i] == '*')
            return error_set(err, EINVAL, "\"*\" stands only as the whole first label: \"*.NAME\"");
        if (!isalnum((unsigned char)label[i]) && label[i] != '-' && label[i] != '_')
            return error_set(err, EINVAL, "a name cannot hold \"%c\"", label[i]);
    }
    return 0;
}

/* inet_aton() takes 127.1 and 0x7f000001 for addresses, so clients would never look them up. */
static bool is_number(const char *label)
{
    if (strncmp(label, "0x", 2) == 0)
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

int hostname_parse(const char *text, char out[HOSTNAME_SIZE], struct error *err)
{
    cleanup_free char *converted = NULL;
    int rc = is_ascii(text) ? 0 : to_ascii(text, &converted, err);

    if (rc < 0)
        return rc;
    const char *ascii = converted ?: text;
    size_t size = strlen(ascii);
    if (size > 0 && ascii[size - 1] == '.')
        size--;
    if (size == 0)
        return error_set(err, EINVAL, "the name is missing");
    if (size >= HOSTNAME_SIZE)
        return error_set(err, EINVAL, "a name has at most %d characters", HOSTNAME_SIZE - 1);
    for (size_t i = 0; i < size; i++)
        out[i] = (char)tolower((unsigned char)ascii[i]);
    out[size] = '\0';

    for (const char *label = out;; label += size + 1) {
        size = strcspn(label, ".");
        rc = check_label(label, size, err);
        if (rc < 0)
            return rc;
        if (label[size] == '.')
            continue;
        if (is_number(label))
            return error_set(err, EINVAL,
                             "neither a name nor an address; an IPv4 address is four decimal "
                             "numbers from 0 to 255");
        return 0;
    }
}

bool hostname_is_below(const char *name, size_t size, const char *domain)
{
    const size_t tail = strlen(domain);

    return size > tail + 1 && name[size - tail - 1] == '.' &&
           memcmp(name + size - tail, domain, tail) == 0;
}

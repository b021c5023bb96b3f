/* Only what is listed here passes. Any other key may hold a token, name a helper or a hook, or send
 * git to another server. */
#include "run/git_filter.h"

#include "base/cleanup.h"

#include <fnmatch.h>
#include <string.h>

#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-."

/* Patterns for fnmatch(3), in the lower case in which git lists keys. */
static const char *const harmless[] = {
    "@(user|author|committer).@(name|email)",
    "user.useconfigonly",
    "init.defaultbranch",
    "core.@(autocrlf|eol|safecrlf|quotepath|whitespace|abbrev|commentchar)",
    "i18n.@(commitencoding|logoutputencoding)",
    "@(advice|color|column|rerere).*",
    "apply.whitespace",
    "branch.@(sort|autosetupmerge|autosetuprebase)",
    "commit.@(verbose|cleanup)",
    "diff.@(algorithm|renames|colormoved|context|mnemonicprefix|noprefix|submodule)",
    "fetch.@(prune|prunetags)",
    "grep.@(linenumber|patterntype)",
    "log.@(date|decorate|follow)",
    "merge.@(conflictstyle|ff|log|autostash)",
    "pull.@(rebase|ff)",
    "push.@(default|autosetupremote|followtags)",
    "rebase.@(autostash|autosquash|updaterefs)",
    "status.@(short|branch|showstash|showuntrackedfiles|submodulesummary)",
    "tag.sort",
};

static bool is_harmless(const char *key, const char *value)
{
    if (key[strspn(key, KEY_LETTERS)])
        return false;
    /* An alias passes unless it is a shell command, or may hold a setting or an address. */
    if (fnmatch("alias.*", key, 0) == 0)
        return value && !strchr("!-", value[strspn(value, " \t\"'")]) && !strpbrk(value, "@/") &&
               !strstr(value, "config") && !strstr(value, "-c ");
    for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
        if (fnmatch(harmless[i], key, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

/* A key without a value is true. */
static void add_setting(struct buffer *out, const char *key, const char *value)
{
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');

    buffer_printf(out, "[%.*s", (int)(first - key), key);
    if (last != first)
        buffer_printf(out, " \"%.*s\"", (int)(last - first - 1), first + 1);
    buffer_printf(out, "]\n\t%s%s", last + 1, value ? " = \"" : "");
    for (const char *at = value; at && *at; at++) {
        if (strchr("\"\\\n", *at))
            buffer_puts(out, "\\");
        buffer_add(out, *at == '\n' ? "n" : at, 1);
    }
    buffer_puts(out, value ? "\"\n" : "\n");
}

/* `item` is the key, and if it has a value, a newline and that. */
static void take_item(const char *item, struct git_choice *out)
{
    const size_t size = strcspn(item, "\n");
    const char *value = item[size] ? item + size + 1 : NULL;
    cleanup_free char *key = strndup(item, size);

    if (!key)
        out->settings.failed = true;
    else if (strcmp(key, "core.excludesfile") == 0)
        out->ignore = value;
    else if (strcmp(key, "core.attributesfile") == 0)
        out->attributes = value;
    else if (is_harmless(key, value))
        add_setting(&out->settings, key, value);
}

void git_filter(const struct buffer *listing, struct git_choice *out)
{
    const char *text = buffer_text(listing);

    for (size_t at = 0; at < listing->size;) {
        const char *scope = text + at;

        at += strlen(scope) + 1;
        if (at >= listing->size)
            break;
        if (strcmp(scope, "system") == 0 || strcmp(scope, "global") == 0)
            take_item(text + at, out);
        at += strlen(text + at) + 1;
    }
}

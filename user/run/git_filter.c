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

/* Commands that speak to no server and are given no command line to run. */
static const char local_commands[] =
    "@(add|am|apply|blame|branch|cat-file|checkout|cherry|cherry-pick|clean|commit|describe|diff|"
    "diff-tree|for-each-ref|grep|log|ls-files|ls-tree|merge|merge-base|mv|reflog|reset|restore|"
    "rev-list|rev-parse|revert|rm|shortlog|show|show-branch|stash|status|switch|tag|worktree) *";

/* Any other command may have only options without a value, and a few usual words. */
static bool has_only_plain_words(const char *value)
{
    static const char plain[] = "@(--+([a-z-])|-[a-zA-Z]?([a-zA-Z])|HEAD*([~^0-9])|origin|upstream|"
                                "main|master|update)";
    char word[48];

    for (const char *at = value + strcspn(value, " \t\n"); *(at += strspn(at, " \t\n"));) {
        const size_t size = strcspn(at, " \t\n");

        if (size >= sizeof(word))
            return false;
        snprintf(word, sizeof(word), "%.*s", (int)size, at);
        if (fnmatch(plain, word, FNM_EXTMATCH) != 0)
            return false;
        at += size;
    }
    return true;
}

/* An alias passes unless it is a shell command, or may hold a setting, an address or a password. */
static bool is_harmless_alias(const char *value)
{
    return value && !strchr("!-", value[strspn(value, " \t\"'")]) && !strpbrk(value, "@/") &&
           !strstr(value, "config") && !strstr(value, "-c ") &&
           (fnmatch(local_commands, value, FNM_EXTMATCH) == 0 || has_only_plain_words(value));
}

static bool is_harmless(const char *key, const char *value)
{
    if (key[strspn(key, KEY_LETTERS)])
        return false;
    if (fnmatch("alias.*", key, 0) == 0)
        return is_harmless_alias(value);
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

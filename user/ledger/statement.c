/*
 * Text that an author chose always stands in a code span, and never starts a line. So it cannot
 * become markup, and the page's verification steps cannot mistake it for the signed text. That text
 * is JSON in plain ASCII, no line of which can close its fence.
 */
#include "ledger/statement.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <string.h>

/* One line for each key of the policy. `none` is said if it is missing. */
static const struct topic {
    const char *section;
    const char *key; /* NULL for the section as a whole */
    const char *lead;
    const char *none;
} topics[] = {
    {"network", "allow", "It may connect to", "It may connect to nothing."},
    {"network", "deny", "It may never connect to", NULL},
    {"network", "listen", "It may be reached on the ports", NULL},
    {"network", "private_names", "Names may lead to private addresses below", NULL},
    {"exec", "allow", "It may run", NULL},
    {"exec", "if_installed", "Where they are installed, it may run", NULL},
    {"exec", "deny", "It may never run", NULL},
    {"files", "workspace", "Its workspace is",
     "Its changes to the workspace are held apart until someone applies them."},
    {"files", "home", "What it leaves in its home is there for later sessions:", NULL},
    {"files", "read", "Besides the system's files and its workspace, it may read", NULL},
    {"files", "write", "Outside its workspace, it may write to", NULL},
    {"files", "hide", "In its workspace it cannot see", NULL},
    {"files", "etc", "It is given these files in /etc:", NULL},
    {"terminal", "clipboard", "It may write the clipboard of the caller's terminal:", NULL},
    {"agent_hooks", NULL, "These agents are told of its denials:", NULL},
    {"env", "set", "It is given the variables", NULL},
    {"env", "pass", "It inherits the variables", NULL},
    {"limits", NULL, "Its limits are", "The policy sets no limits on time or resources."},
};

static void add_code(struct buffer *out, const char *before, const char *text)
{
    cleanup(buffer_free) struct buffer shown = {0};
    cleanup(buffer_free) struct buffer fence = {0};

    text_add_printable(&shown, text[0] ? text : " ");
    do
        buffer_puts(&fence, "`");
    while (!fence.failed && strstr(buffer_text(&shown), fence.data));

    const char *pad = fence.size > 1 ? " " : "";
    buffer_printf(out, "%s%s%s%s%s%s", before, buffer_text(&fence), pad, buffer_text(&shown), pad,
                  buffer_text(&fence));
    out->failed |= shown.failed || fence.failed;
}

static void add_item(struct buffer *out, const char *before, const json_t *value)
{
    cleanup_free char *dump = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);

    add_code(out, before, json_string_value(value) ?: dump ?: "");
}

static void add_value(struct buffer *out, json_t *value)
{
    const char *before = " ";
    const char *key;
    json_t *item;
    size_t index;

    json_array_foreach(value, index, item)
        add_item(out, index ? ", " : " ", item);
    json_object_foreach(value, key, item) {
        add_code(out, before, key);
        add_item(out, " = ", item);
        before = ", ";
    }
    if (!json_is_array(value) && !json_is_object(value))
        add_item(out, " ", value);
    buffer_puts(out, ".\n");
}

static void add_boundary(struct buffer *out, const struct policy *policy,
                         const struct signed_policy *signed_policy)
{
    const json_t *form = json_object_get(signed_policy->fields, "policy");
    const char *name;
    json_t *credential;

    buffer_puts(out, "\n## The boundary\n\nOf a program that runs under this policy:\n\n");
    if (policy->audit)
        buffer_puts(out, "- **Audit mode: the rules on connections and programs are not "
                         "enforced.** What breaks them is only recorded.\n");
    buffer_puts(out, policy->exec_any ? "- It may run any program that is not denied here.\n"
                                      : "- It may run no program that is not named here.\n");
    for (const struct topic *topic = topics; topic < topics + ARRAY_SIZE(topics); topic++) {
        json_t *section = json_object_get(form, topic->section);
        json_t *value = topic->key ? json_object_get(section, topic->key) : section;

        if (value) {
            buffer_printf(out, "- %s", topic->lead);
            add_value(out, value);
        } else if (topic->none) {
            buffer_printf(out, "- %s\n", topic->none);
        }
    }
    json_object_foreach(json_object_get(form, "credentials"), name, credential) {
        add_code(out, "- It has the credential ", name);
        buffer_puts(out, json_object_get(credential, "broker") ? ", without seeing its key:" : ":");
        add_value(out, credential);
    }
    if (policy->credential_count == 0)
        buffer_puts(out, "- It is given no credentials.\n");
    if (signed_policy_field(signed_policy, "directory")) {
        add_code(out, "- Relative paths start at ",
                 signed_policy_field(signed_policy, "directory"));
        buffer_puts(out, ".\n");
    }
}

static void add_history(struct buffer *out, const struct ledger_view *ledger, const char *name,
                        const char *digest)
{
    size_t count = 0;

    buffer_puts(out, "\n## History\n\n");
    for (size_t i = 0; ledger && i < json_array_size(ledger->entries); i++) {
        const json_t *entry = json_array_get(ledger->entries, i);
        const char *version = ledger_text(entry, "policy_sha256");
        const char *signer = ledger_text(entry, "signer");

        if (strcmp(ledger_text(entry, "policy"), name) != 0 && strcmp(version, digest) != 0)
            continue;
        count++;
        add_code(out, "- ", ledger_text(entry, "time"));
        add_code(out, ": ", ledger_text(entry, "type"));
        add_code(out, " by ", signer[0] ? signer : ledger_text(entry, "user"));
        add_code(out, strcmp(version, digest) == 0 ? ", this version " : ", version ", version);
        if (ledger_text(entry, "reason")[0])
            add_code(out, ", because ", ledger_text(entry, "reason"));
        buffer_puts(out, "\n");
    }
    if (count == 0) {
        buffer_puts(out, ledger ? "The exporting host's ledger has no entry for this policy.\n"
                                : "Exported without root, and so without the host's ledger.\n");
        return;
    }

    const size_t last = json_array_size(ledger->entries);
    buffer_printf(out, "\nThe ledger then ended at entry %zu", last);
    add_code(out, ", with the hash ",
             ledger_text(json_array_get(ledger->entries, last - 1), "hash"));
    buffer_puts(out, ".\n");
}

static void add_steps(struct buffer *out, const struct signer *signer)
{
    buffer_printf(
        out,
        "\n## How to check this\n\n"
        "Save this page's source as `statement.md`, and run these steps with OpenSSH 8.2 or later."
        "\n\n```sh\n"
        "tr -d '\\r' <statement.md | sed -n '/^{$/,/^}$/p' >signed.json &&\n"
        "tr -d '\\r' <statement.md | sed -n '/^-----BEGIN SSH/,/^-----END SSH/p' >signed.sig &&\n"
        "ssh-keygen -Y check-novalidate -n " SSHSIG_NAMESPACE " -s signed.sig <signed.json "
        ">signed.by &&\n"
        "grep -F '%s' signed.by\n"
        "```\n\n"
        "They print `Good \"" SSHSIG_NAMESPACE "\" signature` and the key's fingerprint, or fail. "
        "Anyone can make a key, so compare the fingerprint with one that you have from the signer "
        "by another way: `ssh-keygen -lf KEY.pub` prints it.\n\n"
        "The signature covers `signed.json` and nothing else, so read that file. The words above "
        "were made from it, and the history is the exporting host's own account.\n",
        signer->fingerprint);
}

static void add_heading(struct buffer *out, const struct policy *policy,
                        const struct signed_policy *signed_policy, const struct signer *signer,
                        bool withdrawn)
{
    add_code(out, "# The policy ", policy->name);
    if (withdrawn)
        buffer_puts(out, "\n\n**This version is withdrawn.**");
    if (policy->description && policy->description[0])
        add_code(out, "\n\nIts author describes it as ", policy->description);
    if (signer->name[0])
        add_code(out, "\n\n- Signed by: ", signer->name);
    else
        buffer_puts(out, "\n\n- Signed by: a key that the exporting host does not vouch for");
    add_code(out, "\n- Key: ", signer->fingerprint);
    add_code(out, "\n- Time: ", signed_policy_field(signed_policy, "time"));
    if (signed_policy_field(signed_policy, "reason"))
        add_code(out, "\n- Reason: ", signed_policy_field(signed_policy, "reason"));
}

int statement_write(const struct policy *policy, const struct signed_policy *signed_policy,
                    const struct signer *signer, const struct ledger_view *ledger,
                    struct buffer *out, struct error *err)
{
    char digest[POLICY_DIGEST_SIZE];
    const int rc = policy_digest(policy, digest, err);

    if (rc < 0)
        return rc;
    add_heading(out, policy, signed_policy, signer, ledger && ledger_withdrawal(ledger, digest));
    buffer_printf(out, "\n- Digest, as in each session's record: `%s`\n", digest);
    add_boundary(out, policy, signed_policy);
    buffer_printf(out, "\n## The signed text\n\n```json\n%s```\n", signed_policy->text.data);
    buffer_printf(out, "\n## The signature\n\n```text\n%s```\n", signed_policy->signature.data);
    add_history(out, ledger, policy->name, digest);
    add_steps(out, signer);
    return out->failed ? error_memory(err) : 0;
}

/* The exact text of each policy that was in force or signed. A session's lies in its lasting
 * directory as policy-DIGEST.json, and so stays for as long as its record does. */
#pragma once

#include "policy/policy.h"

int archive_keep(int kept, const struct policy *policy, const char *digest, struct error *err);
/* Finds the policy of the session with this id, or else the one whose digest starts with `prefix`,
 * in the ledger or any session. The other is NULL. Needs root. */
int archive_find(const struct request *request, const char *id, const char *prefix,
                 struct policy **out, struct error *err);

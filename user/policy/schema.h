/* The keys of a policy file. A new key is a row in schema.c and a line in canonical.c. */
#pragma once

#include "policy/policy.h"
#include "yaml/table.h"

/* A list of choices for table_choose(). */
#define SCHEMA_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    SCHEMA_VERSION = 1
};

/* Adds one file's keys to the policy, its includes first. */
int schema_read(struct reading *reading, const struct node *root, struct error *err);

/* The value of `files.home`; in schema_home.c. */
int schema_read_home(struct reading *reading, const struct node *node, struct error *err);
/* The value of `files.etc`; in schema_etc.c. */
int schema_read_etc(struct reading *reading, const struct node *node, struct error *err);

/* The value of `credentials`, and the words for what it holds; in schema_credentials.c. */
int schema_read_credentials(struct reading *reading, const struct node *node, struct error *err);
const char *schema_issuer_name(enum issuer_kind issuer);
const char *schema_format_name(enum credential_format format);
/* Whether an item of network.allow is meant as `{to: HOST, requests: [...]}`, and its reader; in
 * schema_broker.c. */
bool schema_is_request_rule(const struct node *node);
int schema_read_request_rule(const struct reading *reading, const struct node *node,
                             struct error *err);
/* Adds a network rule for each brokered host, once every file is read; in schema_broker.c. */
int schema_allow_brokered(struct policy *policy, struct error *err);

_Static_assert((int)TABLE_LIST_MAX == (int)POLICY_LIST_MAX, "a list has one limit");

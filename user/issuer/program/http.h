/* One request to an issuer: certificates checked, no redirect, and a bounded reply. */
#pragma once

#include "issuer/program/issuer.h"

struct http_request {
    const char *method;
    const char *url;
    const char *path;          /* added after a slash; or NULL */
    const char *headers[4][2]; /* name and value; a NULL value leaves it out */
    const char *bearer;
    const char *user; /* with `password`, for Basic authentication */
    const char *password;
    const json_t *json; /* the body; if NULL, `form` is */
    const char *form;
    const char *secret; /* what no message may repeat, besides `bearer` and `password` */
};

struct http_reply {
    long status;
    json_t *json; /* NULL unless the body is JSON */
};

/* Fails unless the status is 2xx; `reply` is set either way. */
int http_send(struct call *call, const struct http_request *request, struct http_reply *reply,
              struct error *err);
void http_reply_free(struct http_reply *reply);

/* Appends `text` as application/x-www-form-urlencoded has it. */
void http_add_encoded(struct buffer *out, const char *text);
/* Appends NAME=VALUE to a form, unless `value` is NULL. */
void http_add_field(struct buffer *form, const char *name, const char *value);

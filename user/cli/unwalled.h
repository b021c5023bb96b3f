/* The running containers that have no walls, for `ps` and `metrics`. Both need root. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

#include <jansson.h>

/* Returns the exit code. */
int unwalled_print(const struct request *request, bool json);
/* Appends their number, and that of the engines which did not answer. */
int unwalled_add_metrics(const struct request *request, struct buffer *text, struct error *err);
/* An array for the caller to free, after a failure too. Says which engines did not answer. */
int unwalled_list(const struct request *request, json_t **out, struct error *err);

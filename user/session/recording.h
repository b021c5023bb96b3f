/* What this machine's config.yaml asks of a record. */
#pragma once

#include "audit/record.h"
#include "base/request.h"

/* `places` must outlive the record. After a failure `out` is still fit for use. */
int recording_settings(const struct places *places, struct record_settings *out, struct error *err);
/* As record_resume(). A mistake in config.yaml does not hold up a recovery. */
int recording_resume(const struct places *places, int directory, const char *session,
                     struct record **out, struct error *err);

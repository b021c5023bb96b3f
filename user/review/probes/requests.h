/* What the probes of the broker share. */
#pragma once

#include "review/lab/probe.h"

/* Completes a row that sends one request to its `host` and expects the broker to refuse it. Its
 * `acts` are the method, the path and the Host header. */
void requests_expect_refusal(struct probe *row);

#pragma once

#include "attach/inject.h"
#include "broker/broker.h"

/* Puts `ca_files` and the broker's CA in /run/broker and at the end of each of the target's
 * bundles. */
int inject_trust(struct injection *injection, const struct broker *broker, struct error *err);

/* Before it listens, the server starts each template once, so that a bad one is found at once. */
#pragma once

#include "api/program/server.h"

/* Fails if the template cannot start, does not enforce, or shows one of `secrets`: real paths. */
int trial_run(const struct server *server, const char *template, const struct strings *secrets,
              struct error *err);

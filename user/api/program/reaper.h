/* Ends each sandbox when its time has run out, and clears away what is left of others. */
#pragma once

#include "api/program/server.h"

/* Returns only after a failure, as when the service is down. */
void reaper_run(const struct server *server);

/* Joins the host's proxy to a session, the same way for a run and for a container. */
#pragma once

#include "walls/walls.h"

/* Once the network wall is raised: opens the tunnels, which `walls->journal` then owns. It does
 * nothing on a host without a proxy. */
int proxying_open(struct walls *walls, struct error *err);
/* If a rule allows the proxy's port anywhere, closes that port on the proxy's own addresses. Call
 * it before a new rule takes effect. */
int proxying_guard(struct walls *walls, struct error *err);

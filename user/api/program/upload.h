/* POST /files. Each file passes in pieces, and replaces the old one only once it is whole. */
#pragma once

#include "api/program/exchange.h"

int upload_serve(struct exchange *exchange, struct error *err);

/* Messages between the supervisor and the init of its sandbox. The command never holds an end. */
#pragma once

#include "sandbox/sandbox.h"

int channel_send(int channel, const struct sandbox_news *news);
int channel_tell(int channel, enum sandbox_news_kind kind, int value);
int channel_fail(int channel, int rc, const struct error *err);
/* -EPIPE once the other end is closed. */
int channel_receive(int channel, struct sandbox_news *news);

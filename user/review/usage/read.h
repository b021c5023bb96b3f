/* Finds the records, and passes each line once through the verifier and into the tally. */
#pragma once

#include "review/usage/tally.h"

/* Starts zeroed, but for `tally`. */
struct quarter_reading {
    struct quarter_tally *tally;
    struct strings keys;
    const char *source; /* what is being read */
    uint64_t records, ledgers;
    bool ledger_failed;
    struct ranking failures;
    struct ranking skipped; /* what a gathered directory holds besides records and keys */
};

int quarter_read(struct quarter_reading *reading, const struct request *request, struct error *err);
void quarter_read_free(struct quarter_reading *reading);

/* Finds the certificates in a text of PEM, without looking into them. */
#pragma once

#include "base/buffer.h"

/* The base64 between a certificate's first and last line, with its line breaks. */
struct pem_block {
    const char *text;
    size_t size;
};

/* Finds the next certificate from `*cursor` on, and moves that past it. False if there is none. */
bool pem_next(const char **cursor, struct pem_block *out);
/* Appends the certificates of `text` and nothing else, such as a key that lies beside them. */
void pem_copy_certificates(const char *text, struct buffer *out);

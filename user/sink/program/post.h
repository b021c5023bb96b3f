/* Posts entries in batches, to an OTLP collector or to Splunk's HTTP Event Collector. */
#pragma once

#include "base/buffer.h"
#include "config/proxy.h"

#include <curl/curl.h>
#include <stdint.h>

/* An empty path is none. */
struct post_files {
    const char *ca; /* without one, the system's roots are trusted */
    const char *certificate;
    const char *key;
    const char *token;
    const char *headers;
};

struct post {
    bool otlp;
    const struct proxy *proxy; /* which may be empty */
    const char *url;
    CURL *curl;
    struct curl_slist *headers;
    struct buffer reply;
    int64_t rejected; /* entries that the server has taken, and says that it threw away */
};

/* Reads the files, so it needs root. Call post_close() after a failure too. */
int post_open(struct post *post, const char *url, const struct post_files *files,
              struct error *err);
/* Posts all that comes on stdin. */
int post_carry(struct post *post, struct error *err);
void post_close(struct post *post);

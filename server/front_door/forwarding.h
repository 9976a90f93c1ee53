/* What the front door says about a request: to the app, in its head, and to the operator, in the access log. */
#pragma once

#include "server/front_door/site.h"

struct passage {
    char host[HOST_BYTES];
    char authority[HOST_BYTES + 8]; /* as the client wrote it */
    const char *path;
    char caller[2 * LABEL_BYTES]; /* empty unless the client is another app */
    bool is_trusted;              /* the client is a proxy whose word on its own client is taken */
};

/* Fills in all but `caller`, which it empties. */
bool passage_read(struct passage *passage, const struct http_exchange *exchange, const struct settings *settings,
                  struct problem *problem);
void passage_write_head(const struct passage *passage, const struct http_exchange *exchange, struct evbuffer *output);

enum { ACCESS_LINE_BYTES = 4096 };
/* Returns its length. `seconds` is the time that the whole exchange took. */
size_t passage_format_line(const struct passage *passage, const struct http_exchange *exchange,
                           const struct settings *settings, const struct request_record *record, double seconds,
                           char line[ACCESS_LINE_BYTES]);

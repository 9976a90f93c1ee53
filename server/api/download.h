/* A file as the body of a call's answer. It is read on workers, at the client's pace. */
#pragma once

#include "server/api/call.h"

/* The first member of such a call's state. */
struct download {
    int file;
    int64_t size, left;
    void (*end)(struct call *call); /* runs before the call is freed; may be NULL */
};

/* Answers with the file, or with the call's problem if it has one. Closes the file, and frees the call. */
void download_begin(struct call *call, const char *type);

/* Artifacts' files: JARs kept as STATE/artifacts/HEX.jar, where HEX is their SHA-256. Their name is "sha256:HEX".
 * One that has a WEB-INF folder is kept as HEX.war: servlet containers and Spring Boot go by the suffix.
 *
 * A new file takes two of the file system's commits to be durable. So a small artifact is saved as a copy in the
 * store, which takes one cheap write, and its file is flushed later. The copy goes then.
 *
 * Every function but the first blocks. Those that take the store belong on its lane. */
#pragma once

#include "server/state/archive.h"
#include "server/state/store.h"
#include "server/support/files.h"

#include <openssl/evp.h>

enum { ARTIFACT_NAME_BYTES = 7 + 64 + 1 };

bool artifact_is_name(const char *text);
char *artifact_path(char path[PATH_MAX], const char *state, const char *name);

/* The name that the whole file has as an artifact. Leaves it at its start. False with errno set. */
bool artifact_name_of_file(FILE *file, char name[ARTIFACT_NAME_BYTES]);

/* Makes the directory, and mends the files of which the store has copies. */
bool artifacts_mend(const char *state, struct store *store, struct problem *problem);
/* `found` returns false when the system has no memory. */
bool artifacts_list(const char *state, bool (*found)(void *context, const char *name, uint64_t size), void *context,
                    struct problem *problem);

/* An artifact on its way in. Start with a zeroed one. */
struct artifact_draft {
    char path[PATH_MAX]; /* empty while there is no file */
    int file;
    EVP_MD_CTX *digest;
    uint64_t size;

    /* Once it is sealed. */
    char name[ARTIFACT_NAME_BYTES];
    void *bytes;
    bool is_war, is_small;
};

/* Empties `data` into the draft. */
bool artifact_write(struct artifact_draft *draft, const char *state, struct evbuffer *data, struct problem *problem);
/* After the last write: checks that it is a JAR, and names it. */
bool artifact_seal(struct artifact_draft *draft, const struct archive_limits *limits, struct problem *problem);
/* Keeps it durably under its name, as an upload of `tenant` unless that is NULL. */
bool artifact_publish(struct artifact_draft *draft, const char *state, struct store *store, const char *tenant,
                      struct problem *problem);
/* Frees the draft, and removes its file unless that was published. */
void artifact_close(struct artifact_draft *draft);

/* Makes the file of a small artifact durable. One that is gone is no error. */
bool artifact_flush(const char *state, const char *name, struct problem *problem);

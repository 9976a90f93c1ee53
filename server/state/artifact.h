/* Artifacts: JARs kept as STATE/artifacts/HEX.jar, where HEX is their SHA-256. Their name is "sha256:HEX".
 * One that has a WEB-INF folder is kept as HEX.war: servlet containers and Spring Boot go by the suffix. */
#pragma once

#include "server/support/catalog.h"
#include "server/support/files.h"

#include <openssl/evp.h>

enum { ARTIFACT_NAME_BYTES = 7 + 64 + 1 };

bool artifact_is_name(const char *text);
char *artifact_path(char path[PATH_MAX], const char *state, const char *name);

/* Enters the name of each artifact on disk. Blocks. */
bool artifacts_load(const char *state, struct catalog *names, struct problem *problem);

/* An artifact on its way in. Start with a zeroed one. Each function blocks. */
struct artifact_draft {
    char path[PATH_MAX]; /* empty while there is no file */
    int file;
    EVP_MD_CTX *digest;
    char name[ARTIFACT_NAME_BYTES]; /* once it is published */
};

/* Empties `data` into the draft. */
bool artifact_write(struct artifact_draft *draft, const char *state, struct evbuffer *data, struct problem *problem);
/* After the last write: checks that it is a JAR, and keeps it durably under its name. */
bool artifact_publish(struct artifact_draft *draft, const char *state, struct problem *problem);
/* Frees the draft, and removes its file unless that was published. */
void artifact_close(struct artifact_draft *draft);

/* Why the bytes are not a whole ZIP archive, or NULL if they are. Entries are not inflated. */
const char *artifact_find_fault(const uint8_t *bytes, size_t length, bool *is_war);

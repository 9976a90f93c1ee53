#include "server/state/artifact.h"

#include "server/support/quantity.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char prefix[] = "sha256:";
enum { PREFIX_LENGTH = sizeof prefix - 1, HEX_LENGTH = 64, SMALL_BYTES = 128 * 1024 };

bool artifact_is_name(const char *text)
{
    return strncmp(text, prefix, PREFIX_LENGTH) == 0 &&
           strspn(text + PREFIX_LENGTH, "0123456789abcdef") == HEX_LENGTH && !text[PREFIX_LENGTH + HEX_LENGTH];
}

static char *path_of_kind(char path[PATH_MAX], const char *state, const char *name, bool is_war)
{
    return format_path(path, "%s/artifacts/%s.%s", state, name + PREFIX_LENGTH, is_war ? "war" : "jar");
}

char *artifact_path(char path[PATH_MAX], const char *state, const char *name)
{
    return access(path_of_kind(path, state, name, true), F_OK) == 0 ? path : path_of_kind(path, state, name, false);
}

static bool name_digest(EVP_MD_CTX *digest, char name[ARTIFACT_NAME_BYTES])
{
    unsigned char hash[HEX_LENGTH / 2];
    if (!EVP_DigestFinal(digest, hash, NULL))
        return false;
    format_hex(hash, sizeof hash, stpcpy(name, prefix));
    return true;
}

bool artifact_name_of_file(FILE *file, char name[ARTIFACT_NAME_BYTES])
{
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    bool is_named = digest && EVP_DigestInit(digest, EVP_sha256());
    char piece[32 * 1024];
    rewind(file);
    for (size_t length; is_named && (length = fread(piece, 1, sizeof piece, file));)
        is_named = EVP_DigestUpdate(digest, piece, length);
    is_named = is_named && !ferror(file) && name_digest(digest, name) && fseek(file, 0, SEEK_SET) == 0;
    EVP_MD_CTX_free(digest);
    return is_named;
}

static bool mend_from_copy(void *state, const struct artifact_record *record, struct problem *problem)
{
    char path[PATH_MAX];
    path_of_kind(path, state, record->name, record->is_war);
    return put_file_at(AT_FDCWD, path, record->copy, record->length, 0600, false) ||
           problem_from_errno(problem, "write", path);
}

bool artifacts_mend(const char *state, struct store *store, struct problem *problem)
{
    char path[PATH_MAX];
    return make_directories(format_path(path, "%s/artifacts", state), problem) &&
           store_visit_copies(store, mend_from_copy, (char *)state, problem);
}

bool artifacts_list(const char *state, bool (*found)(void *context, const char *name, uint64_t size), void *context,
                    struct problem *problem)
{
    char path[PATH_MAX];
    DIR *directory = opendir(format_path(path, "%s/artifacts", state));
    if (!directory)
        return problem_from_errno(problem, "list", path);
    bool loaded = true;
    for (const struct dirent *entry; loaded && (entry = readdir(directory));) {
        char name[ARTIFACT_NAME_BYTES];
        snprintf(name, sizeof name, "%s%.64s", prefix, entry->d_name);
        const char *suffix = entry->d_name + HEX_LENGTH;
        struct stat status;
        if (artifact_is_name(name) && (strcmp(suffix, ".jar") == 0 || strcmp(suffix, ".war") == 0) &&
            fstatat(dirfd(directory), entry->d_name, &status, 0) == 0)
            loaded = found(context, name, (uint64_t)status.st_size) || problem_no_memory(problem);
    }
    closedir(directory);
    return loaded;
}

static bool open_draft(struct artifact_draft *draft, const char *state, struct problem *problem)
{
    draft->digest = EVP_MD_CTX_new();
    if (!draft->digest || !EVP_DigestInit(draft->digest, EVP_sha256()))
        return problem_no_memory(problem);
    draft->file = mkostemp(format_path(draft->path, "%s/tmp/upload-XXXXXX", state), O_CLOEXEC);
    if (draft->file >= 0)
        return true;
    problem_from_errno(problem, "create", draft->path);
    draft->path[0] = '\0';
    return false;
}

bool artifact_write(struct artifact_draft *draft, const char *state, struct evbuffer *data, struct problem *problem)
{
    if (!draft->path[0] && !open_draft(draft, state, problem))
        return false;
    size_t length = evbuffer_get_length(data);
    const unsigned char *bytes = evbuffer_pullup(data, -1);
    if (length > 0 && (!bytes || !EVP_DigestUpdate(draft->digest, bytes, length)))
        return problem_no_memory(problem);
    if (!write_buffer(draft->file, data))
        return problem_from_errno(problem, "write", draft->path);
    /* The disk works while the rest comes, so little is left to wait for at the end. */
    uint64_t before = draft->size / MIB * MIB;
    draft->size += length;
    if (draft->size - before >= MIB)
        sync_file_range(draft->file, (off_t)before, (off_t)(draft->size / MIB * MIB - before), SYNC_FILE_RANGE_WRITE);
    return true;
}

bool artifact_seal(struct artifact_draft *draft, const struct archive_limits *limits, struct problem *problem)
{
    draft->is_small = draft->size <= SMALL_BYTES;
    if (!draft->is_small)
        sync_file_range(draft->file, 0, 0, SYNC_FILE_RANGE_WRITE);
    void *bytes = draft->size ? mmap(NULL, draft->size, PROT_READ, MAP_PRIVATE, draft->file, 0) : NULL;
    if (bytes == MAP_FAILED)
        return problem_from_errno(problem, "read", draft->path);
    draft->bytes = bytes;
    /* A large one is flushed here, as it would hold up the store's lane. */
    return archive_check(bytes, draft->size, limits, &draft->is_war, problem) &&
           (name_digest(draft->digest, draft->name) || problem_no_memory(problem)) &&
           (draft->is_small || fsync(draft->file) == 0 || problem_from_errno(problem, "write", draft->path));
}

/* A file that is there stays: running isolates have been allowed to read that very file. */
static bool give_name(const struct artifact_draft *draft, const char *path, struct problem *problem)
{
    return access(path, F_OK) == 0 || rename(draft->path, path) == 0 || problem_from_errno(problem, "write", path);
}

/* A name on disk never leads to a part of an artifact, unless the store has the whole. The steps are the same whether
 * or not another tenant has uploaded it. */
bool artifact_publish(struct artifact_draft *draft, const char *state, struct store *store, const char *tenant,
                      struct problem *problem)
{
    char path[PATH_MAX];
    path_of_kind(path, state, draft->name, draft->is_war);
    struct artifact_record record = { draft->name, tenant, draft->is_small ? draft->bytes : NULL, draft->size,
                                      draft->is_war };
    if (draft->is_small)
        return store_put_artifact(store, &record, problem) && give_name(draft, path, problem);
    return give_name(draft, path, problem) && flush_parent(path, problem) &&
           (!tenant || store_put_artifact(store, &record, problem));
}

void artifact_close(struct artifact_draft *draft)
{
    EVP_MD_CTX_free(draft->digest);
    if (draft->bytes)
        munmap(draft->bytes, draft->size);
    if (draft->path[0]) {
        close(draft->file);
        unlink(draft->path);
    }
}

bool artifact_flush(const char *state, const char *name, struct problem *problem)
{
    char path[PATH_MAX];
    int file = open(artifact_path(path, state, name), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT || problem_from_errno(problem, "open", path);
    bool is_flushed = fsync(file) == 0 || problem_from_errno(problem, "write", path);
    close(file);
    return is_flushed && flush_parent(path, problem);
}

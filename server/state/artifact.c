#include "server/state/artifact.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char prefix[] = "sha256:";
enum { PREFIX_LENGTH = sizeof prefix - 1, HEX_LENGTH = 64 };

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

bool artifacts_load(const char *state, struct catalog *names, struct problem *problem)
{
    char path[PATH_MAX];
    if (!make_directories(format_path(path, "%s/artifacts", state), problem))
        return false;
    DIR *directory = opendir(path);
    if (!directory)
        return problem_from_errno(problem, "list", path);
    bool loaded = true;
    for (const struct dirent *entry; loaded && (entry = readdir(directory));) {
        char name[ARTIFACT_NAME_BYTES];
        snprintf(name, sizeof name, "%s%.64s", prefix, entry->d_name);
        const char *suffix = entry->d_name + HEX_LENGTH;
        if (artifact_is_name(name) && (strcmp(suffix, ".jar") == 0 || strcmp(suffix, ".war") == 0))
            loaded = catalog_put(names, name, names) || problem_no_memory(problem);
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
    return write_buffer(draft->file, data) || problem_from_errno(problem, "write", draft->path);
}

static uint64_t little_endian(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    while (count--)
        value = value << 8 | bytes[count];
    return value;
}

/* The records are those of PKWARE's APPNOTE.TXT, section 4.3. Positions count back from the end record, because a
 * launch script may stand before the archive. */
const char *artifact_find_fault(const uint8_t *bytes, size_t length, bool *is_war)
{
    enum { END = 22, LOCATOR = 20, END64 = 56, ENTRY = 46, LONGEST_COMMENT = 65535 };
    static const char damaged[] = "its ZIP directory is damaged";
    static const char web_folder[] = "WEB-INF/";
    if (length == 0)
        return "it is empty";
    size_t end = length < END ? 0 : length - END + 1;
    do {
        if (end == 0 || length - end > END + LONGEST_COMMENT) {
            if (length >= 4 && memcmp(bytes, "\xca\xfe\xba\xbe", 4) == 0)
                return "it is a single class file";
            return length >= 4 && memcmp(bytes, "PK\3\4", 4) == 0 ? "it is cut short, and has no ZIP directory"
                                                                  : "it is not a ZIP archive";
        }
        end--;
    } while (memcmp(bytes + end, "PK\5\6", 4) != 0 || little_endian(bytes + end + 20, 2) > length - end - END);

    uint64_t size = little_endian(bytes + end + 12, 4);
    uint64_t offset = little_endian(bytes + end + 16, 4);
    if (end >= LOCATOR + END64 && memcmp(bytes + end - LOCATOR - END64, "PK\6\6", 4) == 0) {
        end -= LOCATOR + END64;
        size = little_endian(bytes + end + 40, 8);
        offset = little_endian(bytes + end + 48, 8);
    }
    if (size == 0)
        return "it holds no files";
    if (size > end || offset > end - size)
        return damaged;
    size_t at = end - size;
    while (at + ENTRY <= end && memcmp(bytes + at, "PK\1\2", 4) == 0) {
        size_t name_length = little_endian(bytes + at + 28, 2);
        *is_war |= LESSER(name_length, end - at - ENTRY) >= strlen(web_folder) &&
                   memcmp(bytes + at + ENTRY, web_folder, strlen(web_folder)) == 0;
        at += ENTRY + name_length + little_endian(bytes + at + 30, 2) + little_endian(bytes + at + 32, 2);
    }
    return at == end ? NULL : damaged;
}

static bool check_draft(const struct artifact_draft *draft, bool *is_war, struct problem *problem)
{
    size_t length = (size_t)lseek(draft->file, 0, SEEK_END);
    void *bytes = length ? mmap(NULL, length, PROT_READ, MAP_PRIVATE, draft->file, 0) : NULL;
    if (bytes == MAP_FAILED)
        return problem_from_errno(problem, "read", draft->path);
    const char *fault = artifact_find_fault(bytes, length, is_war);
    if (bytes)
        munmap(bytes, length);
    return !fault ||
           problem_set(problem, 400,
                       "the upload is not a JAR: %s; send the JAR's bytes as the body, as curl --data-binary does",
                       fault);
}

bool artifact_publish(struct artifact_draft *draft, const char *state, struct problem *problem)
{
    unsigned char hash[HEX_LENGTH / 2];
    bool is_war = false;
    if (!check_draft(draft, &is_war, problem))
        return false;
    if (!EVP_DigestFinal(draft->digest, hash, NULL))
        return problem_no_memory(problem);
    char *end = stpcpy(draft->name, prefix);
    for (size_t i = 0; i < sizeof hash; i++)
        end += snprintf(end, 3, "%02x", hash[i]);
    /* A file that is there stays: running isolates have been allowed to read that very file. */
    char path[PATH_MAX];
    return access(path_of_kind(path, state, draft->name, is_war), F_OK) == 0 ||
           publish_file(draft->file, draft->path, path, problem);
}

void artifact_close(struct artifact_draft *draft)
{
    EVP_MD_CTX_free(draft->digest);
    if (draft->path[0]) {
        close(draft->file);
        unlink(draft->path);
    }
}

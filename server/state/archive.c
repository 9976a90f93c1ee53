/* The records are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3. */
#include "server/state/archive.h"

#include "server/support/quantity.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define ZLIB_CONST
#include <zlib.h>

enum { END = 22, LOCATOR = 20, END64 = 56, ENTRY = 46, LOCAL_HEADER = 30, LONGEST_COMMENT = 65535 };
enum { STORED = 0, DEFLATED = 8, ENCRYPTED = 1, ZIP64_FIELD = 1 };

static const char damaged[] = "its ZIP directory is damaged";

struct archive {
    const uint8_t *bytes;
    size_t base;           /* what offsets count from: a launch script may stand before it */
    size_t directory, end; /* of the directory's entries */
};

struct entry {
    const uint8_t *name, *data;
    size_t name_length;
    uint64_t size, compressed_size, offset;
    bool is_deflated;
};

struct inspection {
    struct archive_limits limits;
    uint64_t expanded_bytes, entries, held_bytes;
    bool is_war;
    const char *fault; /* of the outermost archive */
    struct problem *problem;
};

static uint64_t little_endian(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    while (count--)
        value = value << 8 | bytes[count];
    return value;
}

/* The functions that return text return why the archive is faulty, or NULL. */
static const char *find_directory(struct archive *archive, size_t length)
{
    const uint8_t *bytes = archive->bytes;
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
    *archive = (struct archive){ bytes, end - size - offset, end - size, end };
    return NULL;
}

/* A number that did not fit is all ones, and is given in an extra field. */
static void read_wide_numbers(struct entry *entry, const uint8_t *field, const uint8_t *end)
{
    while (end - field >= 4) {
        const uint8_t *next = field + 4 + LESSER(little_endian(field + 2, 2), (size_t)(end - field) - 4);
        uint64_t *numbers[] = { &entry->size, &entry->compressed_size, &entry->offset };
        const uint8_t *at = field + 4;
        for (size_t i = 0; little_endian(field, 2) == ZIP64_FIELD && i < COUNT_OF(numbers); i++) {
            if (*numbers[i] == UINT32_MAX && next - at >= 8) {
                *numbers[i] = little_endian(at, 8);
                at += 8;
            }
        }
        field = next;
    }
}

/* Moves `at` to the next entry. */
static const char *read_entry(const struct archive *archive, size_t *at, struct entry *entry)
{
    const uint8_t *record = archive->bytes + *at;
    if (archive->end - *at < ENTRY || memcmp(record, "PK\1\2", 4) != 0)
        return damaged;
    uint64_t method = little_endian(record + 10, 2);
    *entry = (struct entry){ .name = record + ENTRY,
                             .name_length = little_endian(record + 28, 2),
                             .size = little_endian(record + 24, 4),
                             .compressed_size = little_endian(record + 20, 4),
                             .offset = little_endian(record + 42, 4),
                             .is_deflated = method == DEFLATED };
    size_t extra_length = little_endian(record + 30, 2);
    *at += ENTRY + entry->name_length + extra_length + little_endian(record + 32, 2);
    if (*at > archive->end)
        return damaged;
    if ((record[8] & ENCRYPTED) || (method != STORED && method != DEFLATED))
        return "an entry is encrypted, or compressed in a way that Java cannot read";
    const uint8_t *extra = entry->name + entry->name_length;
    read_wide_numbers(entry, extra, extra + extra_length);

    static const char missing[] = "part of it is missing: an entry is not where its ZIP directory says";
    size_t room = archive->directory - archive->base;
    if (room < LOCAL_HEADER || entry->offset > room - LOCAL_HEADER)
        return missing;
    const uint8_t *header = archive->bytes + archive->base + entry->offset;
    size_t start = entry->offset + LOCAL_HEADER + little_endian(header + 26, 2) + little_endian(header + 28, 2);
    if (memcmp(header, "PK\3\4", 4) != 0 || start > room || entry->compressed_size > room - start)
        return missing;
    entry->data = archive->bytes + archive->base + start;
    if (!entry->is_deflated)
        entry->size = entry->compressed_size;
    return NULL;
}

static bool refuse_size(struct inspection *inspection)
{
    char limit[SIZE_TEXT_BYTES];
    format_size(inspection->limits.expanded_bytes, limit);
    return problem_set(inspection->problem, 413,
                       "the JAR expands to more than %s, as a ZIP bomb does; with its nested JARs, a JAR may expand "
                       "%d times, up to jar_expansion in the server's configuration",
                       limit, ARCHIVE_MOST_RATIO);
}

/* The first pass, which inflates nothing. Sets `fault`, or the problem. */
static bool add_up(struct inspection *inspection, const struct archive *archive, const char **fault)
{
    uint64_t room = archive->directory;
    for (size_t at = archive->directory; at < archive->end;) {
        struct entry entry;
        if ((*fault = read_entry(archive, &at, &entry)))
            return true;
        if (++inspection->entries > inspection->limits.entries)
            return problem_set(inspection->problem, 413,
                               "the JAR has more than %" PRIu64 " entries, with those of its nested JARs; raise "
                               "jar_entries in the server's configuration",
                               inspection->limits.entries);
        if (entry.size > inspection->limits.expanded_bytes - inspection->expanded_bytes)
            return refuse_size(inspection);
        inspection->expanded_bytes += entry.size;
        if (entry.compressed_size > room)
            return problem_set(inspection->problem, 413, "entries of the JAR overlap, as in a ZIP bomb; build it anew");
        room -= entry.compressed_size;
    }
    return true;
}

/* Inflates into `whole`, which has room for a byte more than the stated size, or if that is NULL into nowhere. */
static bool inflate_entry(struct inspection *inspection, const struct entry *entry, uint8_t *whole, const char **fault)
{
    z_stream stream = { .next_in = entry->data };
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return problem_no_memory(inspection->problem);
    uint8_t piece[32 * 1024];
    int result = Z_OK;
    while (result == Z_OK && stream.total_out <= entry->size) {
        stream.avail_in = (uInt)LESSER(entry->compressed_size - stream.total_in, UINT32_MAX);
        stream.next_out = whole ? whole + stream.total_out : piece;
        stream.avail_out = whole ? (uInt)(entry->size + 1 - stream.total_out) : sizeof piece;
        result = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    if (stream.total_out > entry->size)
        return problem_set(inspection->problem, 413,
                           "an entry of the JAR expands beyond its stated size, as in a ZIP bomb; build it anew");
    if (result == Z_MEM_ERROR)
        return problem_no_memory(inspection->problem);
    if (result != Z_STREAM_END || stream.total_out != entry->size)
        *fault = "the compressed data of an entry is damaged";
    return true;
}

static bool is_archive(const struct entry *entry)
{
    static const char *const suffixes[] = { ".jar", ".war", ".ear", ".zip" };
    for (size_t i = 0; entry->name_length >= 4 && i < COUNT_OF(suffixes); i++)
        if (strncasecmp((const char *)entry->name + entry->name_length - 4, suffixes[i], 4) == 0)
            return true;
    return false;
}

static bool inspect(struct inspection *inspection, const uint8_t *bytes, size_t length, int depth);

static bool inspect_nested(struct inspection *inspection, const struct entry *entry, int depth, const char **fault)
{
    if (!entry->is_deflated)
        return inspect(inspection, entry->data, entry->size, depth + 1);
    if (entry->size > ARCHIVE_MOST_HELD_BYTES - inspection->held_bytes)
        return problem_set(inspection->problem, 413,
                           "a compressed archive within the JAR is larger than %dM; store it uncompressed",
                           ARCHIVE_MOST_HELD_BYTES >> 20);
    AUTO_FREE uint8_t *whole = malloc(entry->size + 1);
    if (!whole)
        return problem_no_memory(inspection->problem);
    inspection->held_bytes += entry->size;
    bool is_within_limits = inflate_entry(inspection, entry, whole, fault) &&
                            (*fault || inspect(inspection, whole, entry->size, depth + 1));
    inspection->held_bytes -= entry->size;
    return is_within_limits;
}

/* False if a limit is passed. A nested file that only has the name of an archive is no fault: it may be test data. */
static bool inspect(struct inspection *inspection, const uint8_t *bytes, size_t length, int depth)
{
    static const char web_folder[] = "WEB-INF/";
    struct archive archive = { .bytes = bytes };
    const char *fault = find_directory(&archive, length);
    if (!fault && depth > ARCHIVE_MOST_DEPTH)
        return problem_set(inspection->problem, 413, "archives are nested more than %d deep in the JAR; unpack some",
                           ARCHIVE_MOST_DEPTH);
    bool is_within_limits = fault || add_up(inspection, &archive, &fault);
    struct entry entry;
    for (size_t at = archive.directory; is_within_limits && !fault && at < archive.end;) {
        if ((fault = read_entry(&archive, &at, &entry)))
            break;
        inspection->is_war |= depth == 1 && entry.name_length >= strlen(web_folder) &&
                              memcmp(entry.name, web_folder, strlen(web_folder)) == 0;
        if (is_archive(&entry))
            is_within_limits = inspect_nested(inspection, &entry, depth, &fault);
        else if (entry.is_deflated && entry.compressed_size > ARCHIVE_TRUSTED_BYTES)
            is_within_limits = inflate_entry(inspection, &entry, NULL, &fault);
    }
    if (depth == 1)
        inspection->fault = fault;
    return is_within_limits;
}

bool archive_check(const uint8_t *bytes, size_t length, const struct archive_limits *limits, bool *is_war,
                   struct problem *problem)
{
    struct inspection inspection = { .limits = *limits, .problem = problem };
    uint64_t by_ratio = GREATER((uint64_t)length * ARCHIVE_MOST_RATIO, ARCHIVE_ANY_RATIO_BYTES);
    inspection.limits.expanded_bytes = LESSER(limits->expanded_bytes, by_ratio);
    if (!inspect(&inspection, bytes, length, 1))
        return false;
    *is_war = inspection.is_war;
    return !inspection.fault ||
           problem_set(problem, 400,
                       "the upload is not a JAR: %s; send the JAR's bytes as the body, as curl --data-binary does",
                       inspection.fault);
}

#include "isolation/transfers.h"
#include "isolation/app.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#define PIECE_BYTES (4 * MIB)
#define MOST_UNSETTLED (64 * KIB)
/* In place of an offset: the descriptor's own position. */
#define AT_POSITION ((off_t)-1)

static bool is_cancelled(void)
{
    const struct thread *self = thread_current();
    if (!self || !self->isolate->dying)
        return false;
    errno = ECANCELED;
    return true;
}

/* A file that is locked, and the offset at which it is to be written. Another thread could move the position after the
 * charge was made, so the write names the offset, and the position is set afterwards. */
struct writing {
    struct disk_file *file;
    int descriptor;
    off_t offset;
    bool moves_position;
};

/* False if it is not a file that counts. */
static bool begin_writing(struct writing *writing, int descriptor, off_t offset)
{
    bool appends;
    struct disk_file *file = descriptors_hold_file(descriptor, &appends);
    if (!file)
        return false;
    pthread_mutex_lock(&file->lock);
    *writing = (struct writing){ file, descriptor, offset, offset == AT_POSITION };
    struct stat status;
    if (appends)
        writing->offset = fstat(descriptor, &status) == 0 ? status.st_size : -1;
    else if (offset == AT_POSITION)
        writing->offset = lseek(descriptor, 0, SEEK_CUR);
    if (writing->offset >= 0)
        return true;
    pthread_mutex_unlock(&file->lock);
    disk_file_release(file, -1);
    return false;
}

static bool make_room(const struct writing *writing, size_t bytes)
{
    int64_t end;
    if (__builtin_add_overflow(writing->offset, bytes, &end))
        end = INT64_MAX;
    return bytes == 0 || end <= writing->file->bytes || disk_file_resize(writing->file, end);
}

static ssize_t end_writing(const struct writing *writing, ssize_t written, size_t wanted)
{
    int error = errno;
    if (written > 0 && writing->moves_position)
        lseek(writing->descriptor, writing->offset + written, SEEK_SET);
    if (written != (ssize_t)wanted)
        disk_file_settle(writing->file, writing->descriptor);
    pthread_mutex_unlock(&writing->file->lock);
    disk_file_release(writing->file, -1);
    errno = error;
    return written;
}

/* Goes on for as long as whole pieces are moved. */
static ssize_t in_pieces(ssize_t (*move)(int, void *, size_t, off_t), int descriptor, char *bytes, size_t length,
                         off_t offset)
{
    for (size_t done = 0;;) {
        size_t piece = LESSER(length - done, PIECE_BYTES);
        ssize_t moved = move(descriptor, bytes + done, piece, offset == AT_POSITION ? offset : offset + (off_t)done);
        if (moved < 0)
            return done ? (ssize_t)done : -1;
        done += (size_t)moved;
        if ((size_t)moved < piece || done == length || is_cancelled())
            return (ssize_t)done;
    }
}

static ssize_t write_piece(int descriptor, void *bytes, size_t length, off_t offset)
{
    return pwrite(descriptor, bytes, length, offset);
}

static ssize_t write_file(const struct writing *writing, const void *bytes, size_t length)
{
    bool may_write = !is_cancelled() && make_room(writing, length);
    return end_writing(
        writing, may_write ? in_pieces(write_piece, writing->descriptor, (char *)bytes, length, writing->offset) : -1,
        length);
}

/* With no limit there is nothing to refuse, and the charge may lag. */
static bool write_freely(int descriptor, const void *bytes, size_t length, off_t offset, ssize_t *written)
{
    if (length > PIECE_BYTES || !disk_current() || disk_is_limited())
        return false;
    struct disk_file *file = descriptors_hold_file(descriptor, &(bool){ false });
    *written = offset == AT_POSITION ? write(descriptor, bytes, length) : pwrite(descriptor, bytes, length, offset);
    if (file)
        disk_file_release(file,
                          atomic_fetch_add(&file->unsettled, length) + length >= MOST_UNSETTLED ? descriptor : -1);
    return true;
}

static ssize_t app_write(int descriptor, const void *bytes, size_t length)
{
    struct writing writing;
    ssize_t written;
    if (write_freely(descriptor, bytes, length, AT_POSITION, &written))
        return written;
    return begin_writing(&writing, descriptor, AT_POSITION) ? write_file(&writing, bytes, length)
                                                            : write(descriptor, bytes, length);
}

static ssize_t app_pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
    struct writing writing;
    ssize_t written;
    if (offset >= 0 && write_freely(descriptor, bytes, length, offset, &written))
        return written;
    return offset >= 0 && begin_writing(&writing, descriptor, offset) ? write_file(&writing, bytes, length)
                                                                      : pwrite(descriptor, bytes, length, offset);
}

static size_t total_length(const struct iovec *parts, int count)
{
    size_t total = 0;
    for (int i = 0; i < count; i++)
        total += LESSER(parts[i].iov_len, INT_MAX);
    return total;
}

static ssize_t parts_in_pieces(ssize_t (*move)(int, void *, size_t, off_t), int descriptor, const struct iovec *parts,
                               int count, off_t offset)
{
    ssize_t done = 0;
    for (int i = 0; i < count; i++) {
        ssize_t moved = is_cancelled() ? -1
                                       : in_pieces(move, descriptor, parts[i].iov_base, parts[i].iov_len,
                                                   offset == AT_POSITION ? offset : offset + done);
        if (moved < 0)
            return done ? done : -1;
        done += moved;
        if ((size_t)moved < parts[i].iov_len)
            break;
    }
    return done;
}

static ssize_t app_writev(int descriptor, const struct iovec *parts, int count)
{
    struct writing writing;
    if (!begin_writing(&writing, descriptor, AT_POSITION))
        return writev(descriptor, parts, count);
    size_t length = total_length(parts, count);
    ssize_t written = -1;
    if (make_room(&writing, length))
        written = length <= PIECE_BYTES ? pwritev(descriptor, parts, count, writing.offset)
                                        : parts_in_pieces(write_piece, descriptor, parts, count, writing.offset);
    return end_writing(&writing, written, length);
}

static int app_ftruncate(int descriptor, off_t length)
{
    struct writing writing;
    if (length < 0 || !begin_writing(&writing, descriptor, 0))
        return ftruncate(descriptor, length);
    writing.offset = 0;
    int result = make_room(&writing, (size_t)length) ? ftruncate(descriptor, length) : -1;
    return (int)end_writing(&writing, result, 1);
}

/* The JDK asks for far more than there is, and goes round until nothing is left. */
static ssize_t app_copy_file_range(int from, off_t *from_offset, int to, off_t *to_offset, size_t length,
                                   unsigned flags)
{
    struct stat source;
    struct writing writing;
    if (is_cancelled() || fstat(from, &source) != 0)
        return -1;
    length = LESSER(length, PIECE_BYTES);
    if (!begin_writing(&writing, to, to_offset ? *to_offset : AT_POSITION))
        return copy_file_range(from, from_offset, to, to_offset, length, flags);
    off_t offset = writing.offset, left = source.st_size - (from_offset ? *from_offset : lseek(from, 0, SEEK_CUR));
    length = S_ISREG(source.st_mode) && source.st_size ? LESSER(length, (size_t)GREATER(left, 0)) : 1;
    ssize_t copied = make_room(&writing, length) ? copy_file_range(from, from_offset, to, &offset, length, flags) : -1;
    if (copied > 0 && to_offset)
        *to_offset = offset;
    return end_writing(&writing, copied, length);
}

/* It cannot name the offset to write at. Its callers know EINVAL, and go on by reading and writing. */
static ssize_t app_sendfile(int to, int from, off_t *from_offset, size_t length)
{
    struct disk_file *file = descriptors_hold_file(to, &(bool){ false });
    if (!file)
        return is_cancelled() ? -1 : sendfile(to, from, from_offset, length);
    disk_file_release(file, -1);
    errno = EINVAL;
    return -1;
}

static bool is_long_read(int descriptor, size_t length)
{
    struct stat status;
    return length > PIECE_BYTES && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

static ssize_t read_piece(int descriptor, void *bytes, size_t length, off_t offset)
{
    return offset == AT_POSITION ? read(descriptor, bytes, length) : pread(descriptor, bytes, length, offset);
}

static ssize_t app_read(int descriptor, void *bytes, size_t length)
{
    if (is_long_read(descriptor, length))
        return in_pieces(read_piece, descriptor, bytes, length, AT_POSITION);
    ssize_t count = read(descriptor, bytes, length);
    descriptors_note_read(descriptor, bytes, count);
    return count;
}

static ssize_t app_pread(int descriptor, void *bytes, size_t length, off_t offset)
{
    return offset >= 0 && is_long_read(descriptor, length) ? in_pieces(read_piece, descriptor, bytes, length, offset)
                                                           : pread(descriptor, bytes, length, offset);
}

static ssize_t app_readv(int descriptor, const struct iovec *parts, int count)
{
    return is_long_read(descriptor, total_length(parts, count))
               ? parts_in_pieces(read_piece, descriptor, parts, count, AT_POSITION)
               : readv(descriptor, parts, count);
}

const struct import transfer_imports[] = {
    { "write", app_write },
    { "pwrite", app_pwrite },
    { "pwrite64", app_pwrite },
    { "writev", app_writev },
    { "ftruncate", app_ftruncate },
    { "ftruncate64", app_ftruncate },
    { "copy_file_range", app_copy_file_range },
    { "sendfile", app_sendfile },
    { "sendfile64", app_sendfile },
    { "read", app_read },
    { "pread", app_pread },
    { "pread64", app_pread },
    { "readv", app_readv },
    { NULL, NULL },
};

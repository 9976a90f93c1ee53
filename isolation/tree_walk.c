/* Only the current folder is open, and the way back is by "..". So neither descriptors nor paths grow with depth. */
#include "isolation/tree_walk.h"
#include "vm/base/vector.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, OWNER_MAY_LIST = S_IRUSR | S_IXUSR };

/* Into a folder; or, once that is entered, back out of it. */
struct move {
    char *name;
    mode_t mode;
    ino_t parent;
    bool is_entered;
};

struct walk {
    int folder;
    VECTOR(struct move) moves;
    bool (*visit)(void *context, const struct stat *status);
    void *context;
};

static bool look_at(struct walk *walk, const char *name, ino_t parent)
{
    struct stat status;
    if (fstatat(walk->folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return parent != 0; /* it has just been removed */
    if (!walk->visit(walk->context, &status))
        return false;
    if (!S_ISDIR(status.st_mode))
        return true;
    struct move move = { strdup(name), status.st_mode & ALLPERMS, parent, false };
    if (move.name && VECTOR_PUSH(&walk->moves, move))
        return true;
    free(move.name);
    return false;
}

static bool step_to(struct walk *walk, int folder, struct stat *status)
{
    if (walk->folder >= 0)
        close(walk->folder);
    walk->folder = folder;
    return folder >= 0 && fstat(folder, status) == 0;
}

static bool enter(struct walk *walk, struct move *move)
{
    move->is_entered = true;
    if ((move->mode & OWNER_MAY_LIST) != OWNER_MAY_LIST)
        (void)fchmodat(walk->folder, move->name, move->mode | OWNER_MAY_LIST, AT_SYMLINK_NOFOLLOW);
    struct stat status;
    if (!step_to(walk, openat(walk->folder, move->name, FOLDER_FLAGS), &status))
        return false;
    _Alignas(struct dirent64) char entries[8192];
    ssize_t length;
    while ((length = getdents64(walk->folder, entries, sizeof entries)) > 0) {
        for (const struct dirent64 *entry = (void *)entries; (const char *)entry < entries + length;
             entry = (const void *)((const char *)entry + entry->d_reclen))
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                !look_at(walk, entry->d_name, status.st_ino))
                return false;
    }
    return length == 0;
}

static bool go_back(struct walk *walk, const struct move *move)
{
    int parent = move->parent ? openat(walk->folder, "..", FOLDER_FLAGS) : -1;
    if ((move->mode & OWNER_MAY_LIST) != OWNER_MAY_LIST)
        (void)fchmod(walk->folder, move->mode);
    struct stat status;
    return !move->parent || (step_to(walk, parent, &status) && status.st_ino == move->parent);
}

bool tree_walk(const char *directory, bool (*visit)(void *context, const struct stat *status), void *context)
{
    struct walk walk = { .folder = AT_FDCWD, .visit = visit, .context = context };
    bool is_whole = look_at(&walk, directory, 0);
    while (walk.moves.count) {
        struct move *move = &walk.moves.items[walk.moves.count - 1];
        if (is_whole && !move->is_entered) {
            is_whole = enter(&walk, move);
            continue;
        }
        is_whole = is_whole && go_back(&walk, move);
        free(move->name);
        walk.moves.count--;
    }
    if (walk.folder >= 0)
        close(walk.folder);
    free(walk.moves.items);
    return is_whole;
}

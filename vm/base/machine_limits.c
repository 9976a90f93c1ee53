#include "vm/base/machine_limits.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* "max", -1 and a missing file all read as UINT64_MAX. */
static void read_numbers(const char *path, uint64_t *numbers, size_t count)
{
    char line[64] = "", *at = line;
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        (void)fclose(file);
    for (size_t i = 0; i < count; i++) {
        const char *start = at;
        numbers[i] = strtoull(start, &at, 10);
        numbers[i] = at == start ? UINT64_MAX : numbers[i];
    }
}

uint64_t machine_read_number(const char *path)
{
    uint64_t number;
    read_numbers(path, &number, 1);
    return number;
}

unsigned processors_allowed(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : CPU_SETSIZE;
}

static void lower_to_file(uint64_t *limit, const char *folder, const char *name)
{
    AUTO_FREE char *path = format_text("%s/%s", folder, name);
    uint64_t number = path ? machine_read_number(path) : UINT64_MAX;
    *limit = LESSER(*limit, number);
}

/* The two versions' files have different names, but for one that means the same in both. */
static void lower_to_group(struct machine_limits *limits, const char *folder)
{
    lower_to_file(&limits->memory_bytes, folder, "memory.max");
    lower_to_file(&limits->memory_bytes, folder, "memory.high");
    lower_to_file(&limits->memory_bytes, folder, "memory.limit_in_bytes");
    lower_to_file(&limits->threads, folder, "pids.max");
    uint64_t quota[2] = { UINT64_MAX, UINT64_MAX }; /* so much time in so long */
    AUTO_FREE char *path = format_text("%s/cpu.max", folder);
    if (path)
        read_numbers(path, quota, COUNT_OF(quota));
    lower_to_file(&quota[0], folder, "cpu.cfs_quota_us");
    lower_to_file(&quota[1], folder, "cpu.cfs_period_us");
    if (quota[0] != UINT64_MAX && quota[1] != UINT64_MAX && quota[1] != 0)
        limits->cores = LESSER(limits->cores, (double)quota[0] / (double)quota[1]);
}

/* A line of /proc/self/cgroup is "ID:CONTROLLERS:PATH", and a hierarchy is mounted under its controllers' name. In a
 * container the mount may begin part of the way down the path; the walk up then meets the right folder last. */
static void lower_to_hierarchy(struct machine_limits *limits, const char *root, char *line)
{
    line[strcspn(line, "\n")] = '\0';
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line)
        return;
    for (char *end = line + strlen(line); end; end = strrchr(line, '/')) {
        *end = '\0';
        AUTO_FREE char *folder = format_text("%s/sys/fs/cgroup/%s%s", root, controllers, line);
        if (folder)
            lower_to_group(limits, folder);
    }
}

struct machine_limits machine_limits_read(const char *root)
{
    struct rlimit tasks = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_NPROC, &tasks);
    struct machine_limits limits = { (uint64_t)sysconf(_SC_PHYS_PAGES) * PAGE_BYTES, tasks.rlim_cur,
                                     processors_allowed() };
    lower_to_file(&limits.threads, root, "proc/sys/kernel/pid_max");
    lower_to_file(&limits.threads, root, "proc/sys/kernel/threads-max");
    AUTO_FREE char *path = format_text("%s/proc/self/cgroup", root);
    FILE *groups = path ? fopen(path, "re") : NULL;
    if (!groups)
        return limits;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);)
        lower_to_hierarchy(&limits, root, line);
    (void)fclose(groups);
    return limits;
}

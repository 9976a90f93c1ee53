/* All that is measured about one app, at one moment. /metrics and /v1/stats are two views of it. */
#pragma once

#include "isolation/inspection.h"
#include "server/apps/deployment.h"
#include "server/front_door/site.h"

struct sample {
    const struct deployment *app;
    const struct app_limits *limits;
    bool is_alive; /* else `usage` and `vm` are zero */
    struct app_usage usage;
    struct app_figures vm;
    uint32_t out_of_memory_count;
    struct site_traffic traffic;
};

/* False for a deployment that users cannot see. */
bool sample_take(const struct deployment *deployment, struct sample *sample);
uint64_t sample_count_requests(const struct sample *sample);

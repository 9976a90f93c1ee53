#include "server/diagnostics/sample.h"

bool sample_take(const struct deployment *deployment, struct sample *sample)
{
    const struct spec *spec = deployment_spec(deployment);
    if (!spec)
        return false;
    const struct instance *instance = deployment_instance(deployment);
    *sample = (struct sample){ deployment, &spec->limits, .is_alive = instance && instance_is_alive(instance) };
    deployment_get_usage(deployment, &sample->usage);
    site_get_traffic(deployment->site, &sample->traffic);
    if (instance && sample->is_alive) {
        app_get_figures(instance->app, &sample->vm);
        sample->out_of_memory_count = app_get_troubles(instance->app).out_of_memory_count;
    }
    return true;
}

uint64_t sample_count_requests(const struct sample *sample)
{
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(sample->traffic.responses); i++)
        count += sample->traffic.responses[i];
    return count;
}

/* Lets the verb link until both halves are there; the linker takes theirs first. */
#include "review/review.h"

__attribute__((weak)) int review_attack(const struct attack_options *options, json_t **out,
                                        struct error *err)
{
    (void)options, (void)out;
    return error_set(err, ENOSYS, "this build has no probes");
}

__attribute__((weak)) int review_quarter(const struct request *request, const struct policy *policy,
                                         const struct quarter_options *options, json_t **out,
                                         struct error *err)
{
    (void)request, (void)policy, (void)options;
    *out = json_pack("{ss}", "source", "host");
    return *out ? 0 : error_memory(err);
}

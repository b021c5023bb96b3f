#include "session/recording.h"

#include "base/cleanup.h"
#include "policy/config.h"

int recording_settings(const struct places *places, struct record_settings *out, struct error *err)
{
    cleanup(config_free) struct config config = {0};
    const int rc = config_load(places, &config, err);

    *out = (struct record_settings){
        .lib = places->lib,
        .max_size = rc < 0 ? 0 : config.record.max_size,
        .part_size = rc < 0 ? 0 : config.record.part_size,
        .omit_arguments = rc < 0 || config.record.omit_arguments,
    };
    return rc;
}

int recording_resume(const struct places *places, int directory, const char *session,
                     struct record **out, struct error *err)
{
    struct record_settings settings;

    recording_settings(places, &settings, err);
    return record_resume(directory, session, &settings, out, err);
}

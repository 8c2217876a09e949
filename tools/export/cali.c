/* Our own records of any file's profile, such as the one that a recipe's file or a trace embeds. */
#include "loader/base/lists.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/decode.h"
#include "tools/cali/encode.h"
#include "tools/export/export.h"

typedef struct {
    const CbExport *job;
    FILE *out;
} Conversion;

static gboolean convert(const char *path, const CbProgress *progress, gboolean *truncated,
                        void *data, GError **error)
{
    const Conversion *conversion = data;
    g_autoptr(CbProfile) profile = cb_profile_read_watched(path, progress, error);
    if (!profile)
        return FALSE;
    *truncated = cb_profile_health(profile)->truncated;
    g_auto(GStrv) warnings = cb_profile_faults(profile);
    cb_append_strv(conversion->job->warnings, warnings);
    CbWriter *writer = cb_writer_new(fileno(conversion->out), "the export", FALSE);
    cb_profile_write(profile, writer);
    return cb_writer_finish(writer, error);
}

gboolean cb_export_cali(const CbExport *job, FILE *out, GError **error)
{
    return job->read_each(job->paths, job->show_progress, convert, &(Conversion){job, out}, error);
}

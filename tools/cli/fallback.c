#include "tools/cli/fallback.h"

#include "loader/attach/machine.h"
#include "loader/base/optional.h"
#include "loader/probes/request.h"
#include "tools/cli/cli.h"
#include "tools/session/output/launcher.h"
#include "tools/session/output/peers.h"

#include <unistd.h>

/* The first option that the in-process collector cannot serve, or NULL. */
static const char *needs_bpf(const CbRecordOptions *options)
{
    if (options->sampling.off_cpu)
        return "--off-cpu";
    if (options->counters.syscalls)
        return "--counters syscalls";
    if (options->probes)
        return options->probes->functions->len ? "--func" : "--usdt";
    return NULL;
}

int cb_record_with_fallback(CbRecordArguments *arguments, CbAttemptFunc record, void *data,
                            GError **error)
{
    const char *option = needs_bpf(&arguments->record);
    if (arguments->record.in_process && option)
        return cb_fail_usage(error, "%s needs BPF, so it does not go with --collector in-process",
                             option);
    if (arguments->record.in_process || arguments->demands_bpf)
        return record(arguments, NULL, data, error);

    g_autoptr(GError) no_bpf = NULL;
    if (cb_require_features(&no_bpf)) {
        arguments->demands_bpf = TRUE;
        const int status = record(arguments, NULL, data, error);
        if (option || !g_error_matches(*error, CB_ERROR, CB_ERROR_NO_BPF))
            return status;
        arguments->demands_bpf = FALSE;
        no_bpf = g_steal_pointer(error);
    } else if (option) {
        return cb_fail(error, "%s needs BPF, and %s", option, no_bpf->message);
    }
    arguments->record.in_process = TRUE;
    return record(arguments, no_bpf, data, error);
}

/* A job says it once on each host. For an ordinary user, who expects no BPF, the job's last line
 * is enough. */
static gboolean is_ours_to_say(void)
{
    const CbRank rank = cb_rank_from_environment(environ);
    return !cb_rank_is_one_of_several(rank) ||
           (cb_is_built(CB_OPTIONAL_KERNEL, NULL) && (geteuid() == 0 || cb_has(CB_FEATURE_BPF)) &&
            cb_peers_raise_first(rank.job, "fallback"));
}

void cb_say_fallback(const GError *no_bpf)
{
    if (no_bpf && is_ours_to_say())
        cb_say("%.*s, so the in-process collector records", (int)strcspn(no_bpf->message, ";"),
               no_bpf->message);
}

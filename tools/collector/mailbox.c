#include "tools/collector/mailbox.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PACKED_TYPE "(aybbbbbbuumayaayaayaaya(aybbbbaayubb))"

void cb_mailbox_post(CbMailbox *mailbox, CbWriterRequest request)
{
    __atomic_store_n(&mailbox->request, request, __ATOMIC_RELEASE);
    syscall(SYS_futex, &mailbox->request, FUTEX_WAKE, 1);
}

CbWriterRequest cb_mailbox_wait(CbMailbox *mailbox, CbWriterRequest seen, int timeout_ms)
{
    const struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    syscall(SYS_futex, &mailbox->request, FUTEX_WAIT, seen, &timeout);
    return __atomic_load_n(&mailbox->request, __ATOMIC_ACQUIRE);
}

/* As bytes, since names need not be UTF-8. */
static GVariant *pack_list(const GPtrArray *list)
{
    return g_variant_new_bytestring_array((const char *const *)list->pdata, list->len);
}

char *cb_config_pack(const CbConfig *config)
{
    GVariantBuilder reports;
    g_variant_builder_init(&reports, G_VARIANT_TYPE("a(aybbbbaayubb)"));
    for (guint i = 0; i < config->reports->len; i++) {
        const CbConfigReport *report = config->reports->pdata[i];
        g_variant_builder_add(&reports, "(^aybbbb^aayubb)", report->output, report->stats,
                              report->loop_summary, report->loop_series, report->loops != NULL,
                              report->loops ? report->loops : (char *[]){NULL}, report->subject,
                              report->across_ranks, report->io_rates);
    }
    g_autoptr(GVariant) packed = g_variant_ref_sink(
        g_variant_new("(^aybbbbbbuum@ay@aay@aay@aaya(aybbbbaayubb))", CALI_BPF_VERSION,
                      config->across_ranks, config->trace, config->records, config->cpu_times,
                      config->memory, config->io, config->sample_hz, config->adapters,
                      config->output ? g_variant_new_bytestring(config->output) : NULL,
                      pack_list(config->include), pack_list(config->exclude),
                      pack_list(config->group_by), &reports));
    return g_variant_print(packed, FALSE);
}

static void unpack_list(GPtrArray *list, char **words)
{
    for (char **word = words; *word; word++)
        g_ptr_array_add(list, *word);
    g_free(words);
}

CbConfig *cb_config_unpack(const char *text)
{
    g_autoptr(GVariant) packed =
        g_variant_parse(G_VARIANT_TYPE(PACKED_TYPE), text, NULL, NULL, NULL);
    if (!packed)
        return NULL;
    g_autoptr(CbConfig) config = cb_config_new();
    g_autofree char *version = NULL;
    g_autoptr(GVariant) output = NULL;
    g_autoptr(GVariantIter) reports = NULL;
    char **include, **exclude, **group_by;
    g_variant_get(packed, "(^aybbbbbbuum@ay^aay^aay^aaya(aybbbbaayubb))", &version,
                  &config->across_ranks, &config->trace, &config->records, &config->cpu_times,
                  &config->memory, &config->io, &config->sample_hz, &config->adapters, &output,
                  &include, &exclude, &group_by, &reports);
    config->output = output ? g_variant_dup_bytestring(output, NULL) : NULL;
    unpack_list(config->include, include);
    unpack_list(config->exclude, exclude);
    unpack_list(config->group_by, group_by);
    gboolean has_loops;
    for (CbConfigReport report = {0};
         g_variant_iter_next(reports, "(^aybbbb^aayubb)", &report.output, &report.stats,
                             &report.loop_summary, &report.loop_series, &has_loops, &report.loops,
                             &report.subject, &report.across_ranks, &report.io_rates);) {
        if (!has_loops)
            g_clear_pointer(&report.loops, g_strfreev);
        g_ptr_array_add(config->reports, g_memdup2(&report, sizeof report));
    }
    return g_str_equal(version, CALI_BPF_VERSION) ? g_steal_pointer(&config) : NULL;
}

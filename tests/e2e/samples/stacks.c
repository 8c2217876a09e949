#include "tests/e2e/samples/stacks.h"

#include "tools/cali/decode.h"

Child *sample_paused(const char *options, const char *command, Child **target)
{
    if (in_process())
        return *target = await_pause(spawn_recorder(NULL, "run %s %s", options, command));
    *target = start("%s", command);
    return attach("-p %d %s", (*target)->pid, options);
}

const CbContents *read_samples(void)
{
    g_autoptr(GError) error = NULL;
    CbProfile *profile = cb_profile_read("out.cali", &error);
    CHECK(profile, "%s", error->message);
    return cb_profile_contents(keep(profile, (GDestroyNotify)cb_profile_free));
}

static const char *base_name(const char *path)
{
    return !path ? "" : strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static char *describe(const CbSample *sample)
{
    GString *text = g_string_new(NULL);
    EXPECT(sample->stack);
    for (const CbFrame *frame = sample->stack; frame; frame = frame->caller)
        g_string_prepend_c(g_string_prepend(text, frame->function), frame->inlined ? '+' : ';');
    g_string_prepend(text, sample->path ? " " : "/ ");
    for (const CbPath *path = sample->path; path; path = path->parent)
        g_string_prepend_c(g_string_prepend(text, path->name), '/');
    g_string_prepend(g_string_prepend_c(text, ' '), sample->thread->process->program);
    g_string_prepend(g_string_prepend_c(text, ' '), sample->event);
    g_string_append_printf(text, " %s %s:%u", base_name(sample->stack->module),
                           base_name(sample->stack->file), sample->stack->line);
    return g_string_free(text, FALSE);
}

Total total_of(const CbContents *samples, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    CHECK(regex, "not a pattern: %s", pattern);
    Total total = {0};
    for (guint i = 0; i < samples->samples->len; i++) {
        const CbSample *sample = samples->samples->pdata[i];
        g_autofree char *text = describe(sample);
        if (g_regex_match(regex, text, 0, NULL)) {
            total.count += (int64_t)sample->count;
            total.weight += (int64_t)sample->weight;
        }
    }
    return total;
}

void expect_samples(const CbContents *samples, const char *pattern, int64_t low, int64_t high)
{
    const int64_t count = total_of(samples, pattern).count;
    if (count >= low && count <= high)
        return;
    for (guint i = 0; i < MIN(samples->samples->len, 300); i++) {
        const CbSample *sample = samples->samples->pdata[i];
        g_autofree char *text = describe(sample);
        print_error("%6" PRIu64 " %.600s\n", sample->count, text);
    }
    fail_test("%" PRId64 " samples match %s, not %" PRId64 " to %" PRId64, count, pattern, low,
              high);
}

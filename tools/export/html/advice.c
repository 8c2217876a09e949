#include "tools/export/html/advice.h"

#ifdef CALI_BPF_LUA

#include "tools/advisor/advisor.h"

void cb_page_advice_add(CbAdvisor **advisor, const CbProfile *profile, const char *file)
{
    *advisor = *advisor ? *advisor : cb_advisor_new();
    cb_advisor_add(*advisor, profile, file);
}

static void escape_texts(json_t *value)
{
    if (json_is_string(value)) {
        json_auto_t *safe = cb_page_text(json_string_value(value));
        json_string_set(value, json_string_value(safe));
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        escape_texts(json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        escape_texts(json_object_iter_value(at));
}

void cb_page_advice_finish(CbAdvisor *advisor, CbPage *page)
{
    g_autoptr(CbAdvisor) owned = advisor;
    if (!page)
        return;
    const CbAdviceOptions options = cb_advice_defaults();
    g_autoptr(GError) failure = NULL;
    json_t *advice = cb_advisor_advise(owned, &options, &failure);
    if (!advice) {
        cb_page_set(page, "noAdvice", cb_page_printf("There is no advice: %s.", failure->message));
        return;
    }
    json_object_del(advice, "rule_files");
    escape_texts(advice);
    cb_page_set(page, "advice", advice);
}

#else

void cb_page_advice_add(CbAdvisor **advisor G_GNUC_UNUSED, const CbProfile *profile G_GNUC_UNUSED,
                        const char *file G_GNUC_UNUSED)
{
}

void cb_page_advice_finish(CbAdvisor *advisor G_GNUC_UNUSED, CbPage *page)
{
    if (page)
        cb_page_set(page, "noAdvice",
                    json_string("There is no advice: this cali-bpf was built without Lua."));
}

#endif

#include "loader/base/text.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/decode.h"
#include "tools/library/library.h"
#include "tools/session/output/output.h"

#include <fcntl.h>
#include <unistd.h>

/* ---- Errors ---- */

static GPrivate message = G_PRIVATE_INIT(g_free);

const char *cali_bpf_version(void)
{
    return CALI_BPF_VERSION;
}

const char *cali_bpf_error(void)
{
    const char *text = g_private_get(&message);
    return text ? text : "";
}

int cb_library_fail(int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_private_replace(&message, cb_text_for_terminal(text));
    return -number;
}

int cb_library_why_unwritable(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) != 0)
        return errno;
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? EISDIR : EIO;
}

/* ---- Profiles ---- */

cali_bpf_profile *cb_library_profile(CbProfile *profile)
{
    cali_bpf_profile *made = g_new(cali_bpf_profile, 1);
    *made = (cali_bpf_profile){profile, cb_profile_warnings(profile)};
    return made;
}

int cali_bpf_profile_open(const char *path, cali_bpf_profile **profile)
{
    g_autoptr(GError) error = NULL;
    CbProfile *read = cb_profile_read(path, &error);
    *profile = read ? cb_library_profile(read) : NULL;
    if (read)
        return 0;
    const int number = faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0 ? errno : EBADMSG;
    return cb_library_fail(g_file_test(path, G_FILE_TEST_IS_DIR) ? EISDIR : number, "%s",
                           error->message);
}

int cali_bpf_profile_save(const cali_bpf_profile *profile, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CbOutput) output = cb_output_open(path, (uid_t)-1, (gid_t)-1, &error);
    if (output && cb_output_write_profile(output, profile->profile, &error))
        return 0;
    return cb_library_fail(cb_library_why_unwritable(path), "%s", error->message);
}

void cali_bpf_profile_free(cali_bpf_profile *profile)
{
    if (!profile)
        return;
    cb_profile_free(profile->profile);
    g_strfreev(profile->warnings);
    g_free(profile);
}

static gboolean health_number(const CbHealth *health, const char *name, uint64_t *value)
{
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"marks", health->marks},
        {"lost_marks", cb_health_lost_marks(health)},
        {"mismatched_ends", health->mismatched_ends},
        {"overhead_ns", health->overhead_ns},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (g_str_equal(name, numbers[i].name)) {
            *value = numbers[i].value;
            return TRUE;
        }
    }
    for (CbLoss loss = 0; loss < CB_N_LOSSES && g_str_has_prefix(name, "losses."); loss++) {
        if (g_str_equal(name + strlen("losses."), cb_loss_name(loss))) {
            *value = health->losses[loss];
            return TRUE;
        }
    }
    return FALSE;
}

int cali_bpf_profile_number(const cali_bpf_profile *profile, const char *name, uint64_t *value)
{
    const CbHealth *health = &cb_profile_contents(profile->profile)->health;
    const CbMeta *meta = cb_profile_meta(profile->profile, name);
    if (g_str_equal(name, "complete"))
        *value = cb_health_is_complete(health);
    else if (g_str_equal(name, "checkpoint"))
        *value = cb_health_is_checkpoint(health);
    else if (meta && !meta->text)
        *value = meta->number;
    else if (health->uncounted || !health_number(health, name, value))
        return cb_library_fail(ENODATA, "the profile has no number '%s'", name);
    return 0;
}

const char *cali_bpf_profile_text(const cali_bpf_profile *profile, const char *name)
{
    const CbMeta *meta = cb_profile_meta(profile->profile, name);
    return meta ? meta->text : NULL;
}

const char *cali_bpf_profile_remark(const cali_bpf_profile *profile, size_t index)
{
    return index < g_strv_length(profile->warnings) ? profile->warnings[index] : NULL;
}

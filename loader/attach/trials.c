#include "loader/attach/trials.h"

#include <bpf/btf.h>
#include <errno.h>
#include <unistd.h>

int cb_trial_load(CbProgramKind kind, const struct bpf_insn *code, size_t length)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = kind.attach_type,
                .attach_btf_id = kind.btf_id, .prog_flags = kind.flags);
    const int fd = bpf_prog_load(kind.type, NULL, "Dual MIT/GPL", code, length, &options);
    return MAX(fd, -1);
}

int cb_trial_load_empty(CbProgramKind kind)
{
    const struct bpf_insn code[] = {CB_RETURN_ZERO};
    return cb_trial_load(kind, code, G_N_ELEMENTS(code));
}

gboolean cb_trial_worked(int fd)
{
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

gboolean cb_trial_note(GString *lacks, gboolean present, const char *name)
{
    if (!present)
        g_string_append_printf(lacks, "%s%s", lacks->len ? ", " : "", name);
    return present;
}

/* Each is called with no arguments. The verifier refuses that with EACCES, but a helper that it
 * does not offer to this kind of program with EINVAL. libbpf's own probe reads the verifier's log,
 * whose wording has changed, and cannot ask for a sleepable program. */
gboolean cb_trial_helpers(GString *lacks, CbProgramKind kind, const CbHelper *helpers)
{
    gboolean all = TRUE;
    for (; helpers->name; helpers++) {
        const struct bpf_insn code[] = {CB_CALL_HELPER(helpers->id), CB_RETURN_ZERO};
        const gboolean loaded = cb_trial_worked(cb_trial_load(kind, code, G_N_ELEMENTS(code)));
        all &= cb_trial_note(lacks, loaded || errno == EACCES, helpers->name);
    }
    return all;
}

/* ---- Type information ---- */

typedef struct btf Types;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Types, btf__free)

static const struct btf_type *resolve(const Types *types, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(types, btf__resolve_type(types, id));
    return type && btf_is_array(type) ? resolve(types, btf_array(type)->type) : type;
}

static const struct btf_type *find_type(const Types *types, const char *name, uint32_t kind)
{
    const int id = types ? btf__find_by_name_kind(types, name, kind) : -1;
    return id > 0 ? resolve(types, id) : NULL;
}

/* Adds its place in `outer` to *bits. */
static const struct btf_type *find_member(const Types *types, const struct btf_type *outer,
                                          const char *name, uint32_t *bits)
{
    for (int i = 0; outer && btf_is_composite(outer) && i < btf_vlen(outer); i++) {
        const struct btf_member *member = &btf_members(outer)[i];
        const struct btf_type *found = resolve(types, member->type);
        if (!member->name_off)
            found = find_member(types, found, name, bits);
        else if (!g_str_equal(btf__name_by_offset(types, member->name_off), name))
            continue;
        if (found) {
            *bits += btf_member_bit_offset(outer, i);
            return found;
        }
    }
    return NULL;
}

static int offset_of(const Types *types, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    const struct btf_type *type = find_type(types, names[0], BTF_KIND_STRUCT);
    uint32_t bits = 0;
    for (char **name = names + 1; *name; name++)
        type = find_member(types, type, *name, &bits);
    return type ? (int)(bits / 8) : -1;
}

static gboolean has_field(const Types *types, const char *path)
{
    return offset_of(types, path) >= 0;
}

int cb_trial_field_offset(const char *path)
{
    g_autoptr(Types) types = btf__load_vmlinux_btf();
    return offset_of(types, path);
}

/* A pointer to the function that a tracepoint calls. */
static const struct btf_type *find_tracepoint(const Types *types, const char *name)
{
    g_autofree char *typedef_name = g_strconcat("btf_trace_", name, NULL);
    return find_type(types, typedef_name, BTF_KIND_TYPEDEF);
}

static gboolean has_tracepoint(const Types *types, const char *name)
{
    return find_tracepoint(types, name) != NULL;
}

static gboolean has_each(GString *lacks, const char *list,
                         gboolean (*has)(const Types *types, const char *name))
{
    g_autoptr(Types) types = btf__load_vmlinux_btf();
    g_auto(GStrv) names = g_strsplit(list, " ", -1);
    gboolean all = TRUE;
    for (char **name = names; *name; name++)
        all &= cb_trial_note(lacks, has(types, *name), *name);
    return all;
}

gboolean cb_trial_tracepoints(GString *lacks, const char *names)
{
    return has_each(lacks, names, has_tracepoint);
}

gboolean cb_trial_fields(GString *lacks, const char *paths)
{
    return has_each(lacks, paths, has_field);
}

gboolean cb_trial_tracepoint_takes(const char *name, const char *kinds)
{
    g_autoptr(Types) types = btf__load_vmlinux_btf();
    const struct btf_type *pointer = find_tracepoint(types, name);
    const struct btf_type *function = pointer ? resolve(types, pointer->type) : NULL;
    /* The first parameter is the kernel's own. */
    if (!function || !btf_is_func_proto(function) || btf_vlen(function) <= strlen(kinds))
        return FALSE;
    for (size_t i = 0; kinds[i]; i++) {
        const struct btf_type *type = resolve(types, btf_params(function)[i + 1].type);
        if (!type || btf_kind(type) != (kinds[i] == 'p' ? BTF_KIND_PTR : BTF_KIND_INT))
            return FALSE;
    }
    return TRUE;
}

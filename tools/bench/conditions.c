#include "tools/bench/conditions.h"

#include "loader/base/text.h"
#include "loader/symbols/elf_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CPU_DIRECTORY "sys/devices/system/cpu"
#define MAX_NODES 1024
#define MAX_COMMENT_BYTES 4096

/* Without the space around it; NULL if it cannot be read. */
G_GNUC_PRINTF(2, 3) static char *read_text(const char *root, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *name = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *path = g_build_filename(root, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static GPtrArray *new_list(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

/* Takes the text, which may be NULL. */
static void add_distinct(GPtrArray *list, char *text)
{
    if (text && *text && !g_ptr_array_find_with_equal_func(list, text, g_str_equal, NULL))
        g_ptr_array_add(list, text);
    else
        g_free(text);
}

/* Takes the list. */
static void set_list(CbProfile *profile, const char *key, const char *separator, GPtrArray *list)
{
    g_ptr_array_add(list, NULL);
    g_autofree char *text = g_strjoinv(separator, (char **)list->pdata);
    cb_profile_set_text(profile, key, *text ? text : NULL);
    g_ptr_array_unref(list);
}

/* Those of all the CPUs, which need not be alike. */
static void note_caches(CbProfile *profile, const char *root, const CbCpus *cpus)
{
    GPtrArray *caches = new_list();
    for (size_t cpu = 0; cpu < CB_MAX_CPUS; cpu++) {
        for (int index = 0; cb_cpus_have(cpus, cpu); index++) {
            g_autofree char *cache =
                g_strdup_printf(CPU_DIRECTORY "/cpu%zu/cache/index%d", cpu, index);
            g_autofree char *level = read_text(root, "%s/level", cache);
            g_autofree char *type = read_text(root, "%s/type", cache);
            g_autofree char *size = read_text(root, "%s/size", cache);
            if (!level || !type)
                break;
            const char *letter = *type == 'D' ? "d" : *type == 'I' ? "i" : "";
            add_distinct(caches, size ? g_strdup_printf("L%s%s %s", level, letter, size) : NULL);
        }
    }
    set_list(profile, "caches", ", ", caches);
}

static void note_topology(CbProfile *profile, const char *root)
{
    g_autofree char *list = read_text(root, CPU_DIRECTORY "/online");
    g_autoptr(GPtrArray) sockets = new_list();
    g_autoptr(GPtrArray) cores = new_list();
    CbCpus online;
    if (!list || !cb_cpus_parse(list, &online, NULL))
        return;
    for (size_t cpu = 0; cpu < CB_MAX_CPUS; cpu++) {
        if (!cb_cpus_have(&online, cpu))
            continue;
        add_distinct(sockets,
                     read_text(root, CPU_DIRECTORY "/cpu%zu/topology/physical_package_id", cpu));
        add_distinct(cores,
                     read_text(root, CPU_DIRECTORY "/cpu%zu/topology/thread_siblings_list", cpu));
    }
    if (sockets->len == 0 || cores->len == 0)
        return;
    GPtrArray *parts = new_list();
    g_ptr_array_add(parts, cb_format_count_of(sockets->len, "socket", "sockets"));
    g_ptr_array_add(parts, cb_format_count_of(cores->len, "core", "cores"));
    g_ptr_array_add(parts, cb_format_count_of(cb_cpus_count(&online), "thread", "threads"));
    set_list(profile, "topology", ", ", parts);
}

static void note_numa(CbProfile *profile, const char *root)
{
    GPtrArray *nodes = new_list();
    for (int node = 0; node < MAX_NODES; node++) {
        g_autofree char *cpus = read_text(root, "sys/devices/system/node/node%d/cpulist", node);
        if (cpus)
            g_ptr_array_add(
                nodes, g_strdup_printf("node %d: %s%s", node, *cpus ? "CPUs " : "no CPU", cpus));
    }
    set_list(profile, "numa", "; ", nodes);
}

static const char *on_if(const char *text, const char *value)
{
    return !text ? NULL : strcmp(text, value) == 0 ? "on" : "off";
}

static void note_clock_speed(CbProfile *profile, const char *root, const CbCpus *cpus)
{
    GPtrArray *governors = new_list();
    for (size_t cpu = 0; cpu < CB_MAX_CPUS; cpu++)
        if (cb_cpus_have(cpus, cpu))
            add_distinct(governors,
                         read_text(root, CPU_DIRECTORY "/cpu%zu/cpufreq/scaling_governor", cpu));
    set_list(profile, "governor", ", ", governors);

    g_autofree char *no_turbo = read_text(root, CPU_DIRECTORY "/intel_pstate/no_turbo");
    g_autofree char *boost = read_text(root, CPU_DIRECTORY "/cpufreq/boost");
    cb_profile_set_text(profile, "turbo", no_turbo ? on_if(no_turbo, "0") : on_if(boost, "1"));
}

static void note_huge_pages(CbProfile *profile, const char *root)
{
    g_autofree char *modes = read_text(root, "sys/kernel/mm/transparent_hugepage/enabled");
    g_autofree char *reserved = read_text(root, "proc/sys/vm/nr_hugepages");
    const char *chosen = modes ? strchr(modes, '[') : NULL;
    GPtrArray *parts = new_list();
    if (chosen)
        g_ptr_array_add(
            parts, g_strdup_printf("transparent %.*s", (int)strcspn(chosen + 1, "]"), chosen + 1));
    if (reserved)
        g_ptr_array_add(parts, g_strconcat(reserved, " reserved", NULL));
    set_list(profile, "huge_pages", ", ", parts);
}

void cb_note_machine(CbProfile *profile, const char *root, const CbCpus *cpus)
{
    note_caches(profile, root, cpus);
    note_topology(profile, root);
    note_numa(profile, root);
    note_clock_speed(profile, root, cpus);
    note_huge_pages(profile, root);
    g_autofree char *smt = read_text(root, CPU_DIRECTORY "/smt/active");
    cb_profile_set_text(profile, "smt", on_if(smt, "1"));
    g_autofree char *affinity = cb_cpus_to_text(cpus);
    cb_profile_set_text(profile, "affinity", affinity);
    g_autofree char *load = read_text(root, "proc/loadavg");
    if (load)
        load[strcspn(load, " ")] = '\0';
    cb_profile_set_text(profile, "load", load);
    cb_profile_set_number(profile, "clock_resolution_ns", cb_bench_resolution_ns());
}

void cb_note_environment(CbProfile *profile, char **environment)
{
    for (; *environment; environment++) {
        const char *value = strchr(*environment, '=');
        if (!value || !g_str_has_prefix(*environment, "OMP_"))
            continue;
        g_autofree char *key =
            g_strdup_printf("env.%.*s", (int)(value - *environment), *environment);
        cb_profile_set_text(profile, key, value + 1);
    }
}

static void add_comments(GPtrArray *list, int fd, const GElf_Shdr *header)
{
    char bytes[MAX_COMMENT_BYTES + 1] = {0};
    const ssize_t size =
        pread(fd, bytes, MIN(header->sh_size, MAX_COMMENT_BYTES), (off_t)header->sh_offset);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(bytes + at) + 1)
        add_distinct(list, g_strdup(bytes + at));
}

void cb_note_compiler(CbProfile *profile, const char *executable)
{
    const int fd = open(executable, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    Elf *elf = cb_elf_open(fd);
    GPtrArray *signatures = new_list();
    GElf_Shdr header;
    if (gelf_getshdr(cb_elf_section(elf, ".comment"), &header))
        add_comments(signatures, fd, &header);
    set_list(profile, "compiler", "; ", signatures);
    elf_end(elf);
    close(fd);
}

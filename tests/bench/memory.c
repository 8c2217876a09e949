#include "tests/bench/memory.h"
#include "tests/bench/child.h"

#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static double number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? strtod(found + strlen(key), NULL) : 0;
}

static double own_bytes(GPid pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/smaps", pid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        die("cannot read %s", path);

    g_auto(GStrv) mappings = g_strsplit(text, "VmFlags:", -1);
    double bytes = 0;
    for (char **mapping = mappings; *mapping; mapping++)
        if (!strstr(*mapping, "anon_inode:bpf-map"))
            bytes += 1024 * number_after(*mapping, "\nRss:");
    return bytes;
}

/* The sizes of the maps that it has mapped for writing. It keeps no descriptor of a table's chunks.
 */
static GArray *mapped_sizes(GPid pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        die("cannot read %s", path);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    GArray *sizes = g_array_new(FALSE, FALSE, sizeof(double));
    for (char **line = lines; *line; line++) {
        if (!strstr(*line, " rw-s ") || !strstr(*line, "anon_inode:bpf-map"))
            continue;
        char *dash;
        const guint64 from = g_ascii_strtoull(*line, &dash, 16);
        const double size = (double)(g_ascii_strtoull(dash + 1, NULL, 16) - from);
        g_array_append_val(sizes, size);
    }
    return sizes;
}

/* So that a map with a descriptor does not count twice. */
static void forget_mapping(GArray *sizes, const char *info)
{
    const double size = number_after(info, "\nvalue_size:") * number_after(info, "\nmax_entries:");
    for (guint i = 0; (guint)number_after(info, "\nmap_flags:") & BPF_F_MMAPABLE && i < sizes->len;
         i++) {
        const double mapped = g_array_index(sizes, double, i);
        if (mapped >= size && mapped < size + getpagesize()) {
            g_array_remove_index_fast(sizes, i);
            return;
        }
    }
}

static double bpf_bytes(GPid pid)
{
    g_autoptr(GArray) chunks = mapped_sizes(pid);
    g_autofree char *folder = g_strdup_printf("/proc/%d/fdinfo", pid);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    g_autoptr(GHashTable) maps = g_hash_table_new(NULL, NULL);
    double bytes = 0;
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *text = NULL;
        if (!g_file_get_contents(path, &text, NULL, NULL))
            continue;
        const guint map = (guint)number_after(text, "\nmap_id:");
        if (map && !g_hash_table_add(maps, GUINT_TO_POINTER(map)))
            continue;
        /* Some kernels leave a ring buffer's pages out of memlock. */
        const double ring = number_after(text, "\nmap_type:") == BPF_MAP_TYPE_RINGBUF
                                ? number_after(text, "\nmax_entries:")
                                : 0;
        bytes += MAX(number_after(text, "\nmemlock:"), ring);
        forget_mapping(chunks, text);
    }
    for (guint i = 0; i < chunks->len; i++)
        bytes += g_array_index(chunks, double, i);
    if (g_hash_table_size(maps) == 0)
        die("found no BPF map in %s", folder);
    return bytes;
}

Memory memory_of(GPid pid)
{
    return (Memory){own_bytes(pid) / 1e6, bpf_bytes(pid) / 1e6};
}

/* The source at each address of a function in this program. */
#include "loader/symbols/debug_info.h"

#include <caliper/cali.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

static volatile int cell;

static inline __attribute__((always_inline)) void own_helper(void)
{
    cell++;
}

static __attribute__((noinline)) void marked(void)
{
    CALI_MARK_BEGIN("work");
    own_helper();
    CALI_MARK_END("work");
}

/* The program comes first. */
static int take_bias(struct dl_phdr_info *info, size_t size G_GNUC_UNUSED, void *bias)
{
    *(uintptr_t *)bias = info->dlpi_addr;
    return 1;
}

static int this_program(void)
{
    const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    assert_true(fd >= 0);
    return fd;
}

/* The set of the innermost functions at all the addresses of one. Closes the file. */
static GHashTable *functions_in(int fd, uintptr_t start, const char *name)
{
    uintptr_t bias = 0;
    dl_iterate_phdr(take_bias, &bias);
    CbDebugInfo *source = cb_debug_info_of_file(fd, &(CbFileOrigin){"/proc/self/exe", -1});
    close(fd);
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint64_t address = start - bias;; address++) {
        g_autoptr(GArray) places = cb_debug_info_lines(source, address, 0);
        if (g_strcmp0(g_array_index(places, CbSourceLine, 0).function, name) != 0)
            break;
        const CbSourceLine *innermost = &g_array_index(places, CbSourceLine, places->len - 1);
        g_hash_table_add(names, g_strdup(innermost->function));
    }
    cb_debug_info_free(source);
    return names;
}

static void a_mark_belongs_to_the_function_that_has_it(void **state G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) names = functions_in(this_program(), (uintptr_t)marked, "marked");
    assert_true(g_hash_table_contains(names, "marked"));
    assert_true(g_hash_table_contains(names, "own_helper"));
    assert_int_equal(g_hash_table_size(names), 2);
}

static void a_call_of_the_library_is_one_frame(void **state G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) names =
        functions_in(this_program(), (uintptr_t)cali_usdt_open, "cali_usdt_open");
    assert_true(g_hash_table_contains(names, "cali_usdt_open"));
    assert_int_equal(g_hash_table_size(names), 1);
}

static void strings_with_no_end_leave_only_the_symbols(void **state G_GNUC_UNUSED)
{
    g_autofree char *bytes = NULL;
    size_t size;
    assert_true(g_file_get_contents("/proc/self/exe", &bytes, &size, NULL));
    Elf *elf = elf_memory(bytes, size);
    GElf_Shdr strings;
    assert_non_null(gelf_getshdr(cb_elf_section(elf, ".debug_str"), &strings));
    elf_end(elf);
    bytes[strings.sh_offset + strings.sh_size - 1] = 'x';

    g_autoptr(GHashTable) names =
        functions_in(cb_memory_file(bytes, size), (uintptr_t)marked, "marked");
    assert_true(g_hash_table_contains(names, "marked"));
    assert_int_equal(g_hash_table_size(names), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mark_belongs_to_the_function_that_has_it),
        cmocka_unit_test(a_call_of_the_library_is_one_frame),
        cmocka_unit_test(strings_with_no_end_leave_only_the_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

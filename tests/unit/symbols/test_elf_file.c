#include "loader/symbols/elf_file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

/* A file whose count of sections is in its header, or else in its first section. */
static gboolean opens(unsigned char class, gboolean extended)
{
    enum {
        SECTIONS = 100
    };
    struct {
        union {
            Elf32_Ehdr narrow;
            Elf64_Ehdr wide;
        };
        union {
            Elf32_Shdr narrow_sections[SECTIONS];
            Elf64_Shdr wide_sections[SECTIONS];
        };
    } file = {.wide.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, class, ELFDATA2LSB, EV_CURRENT}};
    if (class == ELFCLASS64) {
        file.wide.e_shoff = sizeof file.wide;
        file.wide.e_shnum = extended ? 0 : SECTIONS;
        file.wide_sections[0].sh_size = SECTIONS;
    } else {
        file.narrow.e_shoff = sizeof file.wide;
        file.narrow.e_shnum = extended ? 0 : SECTIONS;
        file.narrow_sections[0].sh_size = SECTIONS;
    }
    const int fd = cb_memory_file(&file, sizeof file);
    Elf *elf = cb_elf_open(fd);
    const gboolean opened = elf != NULL;
    elf_end(elf);
    close(fd);
    return opened;
}

static void a_file_cannot_claim_any_number_of_sections(void **state G_GNUC_UNUSED)
{
    assert_true(opens(ELFCLASS64, FALSE));
    assert_true(opens(ELFCLASS32, FALSE));
    assert_false(opens(ELFCLASS64, TRUE));
    assert_false(opens(ELFCLASS32, TRUE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_cannot_claim_any_number_of_sections)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

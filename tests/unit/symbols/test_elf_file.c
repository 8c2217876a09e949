#include "loader/symbols/symbols.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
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

/* Names may overlap in the file, so a copy of each could take the square of its size. */
static void overlapping_names_share_their_memory(void **state G_GNUC_UNUSED)
{
    enum {
        FUNCTIONS = 64
    };
    struct Image {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        Elf64_Shdr sections[3];
        Elf64_Sym symbols[FUNCTIONS];
        char names[4096];
    } image = {
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_phoff = offsetof(struct Image, segment),
                   .e_shoff = offsetof(struct Image, sections),
                   .e_phnum = 1,
                   .e_shnum = 3},
        .segment = {PT_LOAD, PF_X, .p_filesz = sizeof image},
        .sections[1] = {.sh_type = SHT_SYMTAB,
                        .sh_offset = offsetof(struct Image, symbols),
                        .sh_size = sizeof image.symbols,
                        .sh_link = 2},
        .sections[2] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct Image, names),
                        .sh_size = sizeof image.names},
    };
    memset(image.names, 'f', sizeof image.names - 1);
    for (uint32_t i = 0; i < FUNCTIONS; i++)
        image.symbols[i] = (Elf64_Sym){i, STT_FUNC, .st_shndx = 1, .st_value = 1 + i, .st_size = 1};
    const int fd = cb_memory_file(&image, sizeof image);
    g_autoptr(CbElfFile) file = cb_elf_file_new(fd);
    g_autoptr(CbSymbols) symbols = cb_symbols_for_probes(file, "/no/such/file");
    assert_int_equal(symbols->code->len, FUNCTIONS);
    const CbSymbol *functions = (const CbSymbol *)symbols->code->data;
    assert_string_equal(functions[0].name, image.names);
    for (uint32_t i = 0; i < FUNCTIONS; i++)
        assert_ptr_equal(functions[i].name, functions[0].name + i);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_cannot_claim_any_number_of_sections),
                                       cmocka_unit_test(overlapping_names_share_their_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

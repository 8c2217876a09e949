#include "loader/symbols/binary.h"

#include "loader/symbols/elf_file.h"
#include "usdt/arch.h"

#include <string.h>
#include <unistd.h>

#define NT_STAPSDT 3
#define MAX_NOTE_BYTES (16 << 20)
#define MAX_BUILD_ID 64

typedef struct {
    const CbElfFile *file;
    CbBinary *binary;
    uint64_t base; /* of .stapsdt.base, or 0 */
    uint64_t note_bytes;
    uint32_t version;
    uint64_t process; /* as linked */
} Reader;

static void free_probe(gpointer data)
{
    CbProbe *probe = data;
    g_free(probe->provider);
    g_free(probe->name);
    g_free(probe->arguments);
    g_free(probe);
}

void cb_binary_free(CbBinary *binary)
{
    if (!binary)
        return;
    g_ptr_array_unref(binary->probes);
    g_free(binary->build_id);
    g_free(binary->problem);
    g_free(binary);
}

static char *next_string(const char **at, const char *end)
{
    char *text = g_strndup(*at, strnlen(*at, (size_t)(end - *at)));
    *at += MIN(strlen(text) + 1, (size_t)(end - *at));
    return text;
}

static void read_probe(Reader *reader, const char *at, size_t size)
{
    uint64_t words[3]; /* the site, .stapsdt.base as it was when linked, and the semaphore */
    if (size <= sizeof words)
        return;
    memcpy(words, at, sizeof words);
    const uint64_t moved = reader->base && words[1] ? reader->base - words[1] : 0;
    const char *end = at + size;
    at += sizeof words;

    CbProbe *probe = g_new0(CbProbe, 1);
    probe->address = words[0] + moved;
    probe->semaphore = words[2] ? words[2] + moved : 0;
    probe->provider = next_string(&at, end);
    probe->name = next_string(&at, end);
    probe->arguments = next_string(&at, end);
    g_ptr_array_add(reader->binary->probes, probe);
}

static void read_build_id(CbBinary *binary, const char *bytes, size_t size)
{
    if (binary->build_id || size == 0 || size > MAX_BUILD_ID)
        return;
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", (unsigned char)bytes[i]);
    binary->build_id = g_string_free(text, FALSE);
}

static gboolean is_note(const GElf_Nhdr *note, const char *owner_at, const char *owner,
                        uint32_t type)
{
    return note->n_type == type && note->n_namesz == strlen(owner) + 1 &&
           memcmp(owner_at, owner, note->n_namesz) == 0;
}

static void read_notes(Reader *reader, uint64_t offset, uint64_t size, uint64_t address)
{
    if (size > MAX_NOTE_BYTES - reader->note_bytes)
        return;
    reader->note_bytes += size;
    /* Whatever the segment's alignment says: see usdt/process.c. */
    Elf_Data *data = cb_elf_chunk(reader->file, offset, size, ELF_T_NHDR);
    GElf_Nhdr note;
    size_t owner, body;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &owner, &body));) {
        const char *bytes = data->d_buf;
        if (is_note(&note, bytes + owner, "stapsdt", NT_STAPSDT)) {
            read_probe(reader, bytes + body, note.n_descsz);
        } else if (is_note(&note, bytes + owner, ELF_NOTE_GNU, NT_GNU_BUILD_ID)) {
            read_build_id(reader->binary, bytes + body, note.n_descsz);
        } else if (is_note(&note, bytes + owner, CALI_ABI_NOTE_OWNER, CALI_ABI_NOTE_TYPE)) {
            struct cali_abi_note ours = {0};
            memcpy(&ours, bytes + body, MIN(sizeof ours, note.n_descsz));
            reader->binary->annotated = TRUE;
            reader->version = ours.version;
            reader->process = address + body + offsetof(struct cali_abi_note, process_offset) +
                              (uint64_t)(int64_t)ours.process_offset;
        }
    }
}

static void read_all_notes(Reader *reader)
{
    Elf *elf = reader->file->elf;
    const CbRange base = cb_elf_section_range(elf, ".stapsdt.base");
    reader->base = base.end - base.start == 1 ? base.start : 0;
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);)
        if (header.sh_type == SHT_NOTE && !(header.sh_flags & SHF_ALLOC))
            read_notes(reader, header.sh_offset, header.sh_size, 0);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            read_notes(reader, segment.p_offset, segment.p_filesz, segment.p_vaddr);
}

static gboolean file_has(const CbElfFile *file, uint64_t offset, const void *bytes, size_t size)
{
    char found[sizeof(uint64_t)];
    return offset && pread(file->fd, found, size, (off_t)offset) == (ssize_t)size &&
           memcmp(found, bytes, size) == 0;
}

static gboolean has_nops(const CbElfFile *file, uint64_t offset, unsigned count)
{
    for (unsigned nop = 0; nop < count; nop++)
        if (!file_has(file, offset + nop * ARCH_NOP_SIZE, ARCH_NOP_BYTES, ARCH_NOP_SIZE))
            return FALSE;
    return TRUE;
}

/* The offset of our probe, if it is `count` nops of code and names the right semaphore; else 0. */
static uint64_t checked_site(const Reader *reader, const char *name, unsigned semaphore,
                             unsigned count)
{
    for (guint i = 0; i < reader->binary->probes->len; i++) {
        const CbProbe *probe = reader->binary->probes->pdata[i];
        if (strcmp(probe->provider, "cali") != 0 || strcmp(probe->name, name) != 0)
            continue;
        const uint64_t offset =
            cb_elf_offset(reader->file, probe->address, count * ARCH_NOP_SIZE, CB_ELF_CODE);
        if (!offset || probe->semaphore != reader->process + sizeof(uint16_t) * semaphore)
            return 0;
        return has_nops(reader->file, offset, count) ? offset : 0;
    }
    return 0;
}

static char *find_sites(const Reader *reader, CbMarkSites *sites)
{
    if (reader->version != CALI_ABI_VERSION)
        return g_strdup_printf("its marks have format version %u, and this cali-bpf reads version "
                               "%u; use the cali-bpf that it was built with, or a newer one",
                               reader->version, CALI_ABI_VERSION);
    if (!cb_elf_is_native(reader->file))
        return g_strdup("it was built for another processor");
    if (reader->binary->probes->len == 0)
        return g_strdup("its .note.stapsdt section has been removed; strip it without -R");

    const uint64_t magic = CALI_ABI_MAGIC;
    sites->process =
        cb_elf_offset(reader->file, reader->process, sizeof(struct cali_abi_process), CB_ELF_DATA);
    sites->drain = checked_site(reader, "drain", CALI_ABI_PRESENT, 1);
    sites->select = checked_site(reader, "select", CALI_ABI_SELECTED, CALI_ABI_SELECT_SITES);
    if (has_nops(reader->file, sites->drain + CALI_ABI_SPARE_SELECT, CALI_ABI_SELECT_SITES))
        sites->spare_select = sites->drain + CALI_ABI_SPARE_SELECT;
    sites->direct = checked_site(reader, "direct", CALI_ABI_DIRECT, 1);
    sites->mute = checked_site(reader, "mute", CALI_ABI_MUTING, 1);
    uint32_t *features = &reader->binary->features;
    if (!sites->process || !sites->drain || !sites->select || !sites->direct || !sites->mute ||
        !file_has(reader->file, sites->process + offsetof(struct cali_abi_process, magic), &magic,
                  sizeof magic) ||
        pread(reader->file->fd, features, sizeof *features,
              (off_t)(sites->process + offsetof(struct cali_abi_process, flags))) !=
            sizeof *features)
        return g_strdup("its probe notes do not match its code and data; rebuild it");
    const uint32_t missing = CALI_ABI_UNKNOWN_FEATURES(*features) & CALI_ABI_REQUIRED_FEATURES;
    return missing
               ? g_strdup_printf("its marks need features (%#x) that this cali-bpf does not have; "
                                 "use the cali-bpf that it was built with, or a newer one",
                                 missing)
               : NULL;
}

CbBinary *cb_binary_read(int fd)
{
    g_autoptr(CbElfFile) file = cb_elf_file_new(fd);
    if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    Reader reader = {.file = file, .binary = g_new0(CbBinary, 1)};
    reader.binary->probes = g_ptr_array_new_with_free_func(free_probe);
    read_all_notes(&reader);
    if (reader.binary->annotated)
        reader.binary->problem = find_sites(&reader, &reader.binary->sites);
    return reader.binary;
}

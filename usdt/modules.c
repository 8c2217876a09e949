#include "usdt/modules.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
enum {
    PLT_SLOT = R_X86_64_JUMP_SLOT,
    GOT_SLOT = R_X86_64_GLOB_DAT,
    POINTER = R_X86_64_64
};
#else
enum {
    PLT_SLOT = R_AARCH64_JUMP_SLOT,
    GOT_SLOT = R_AARCH64_GLOB_DAT,
    POINTER = R_AARCH64_ABS64
};
#endif

#define HIDDEN_VERSION 0x8000

static void read_entry(struct module *module, const Elf64_Dyn *entry)
{
    /* The dynamic linker has added the base, unless the section is read-only. */
    const uintptr_t value = entry->d_un.d_ptr;
    void *address = (void *)(value < module->base ? module->base + value : value);
    switch (entry->d_tag) {
    case DT_SYMTAB:
        module->symbols = address;
        break;
    case DT_STRTAB:
        module->strings = address;
        break;
    case DT_VERSYM:
        module->versions = address;
        break;
    case DT_GNU_HASH:
        module->gnu_hash = address;
        break;
    case DT_HASH:
        module->hash = address;
        break;
    case DT_RELA:
    case DT_JMPREL:
        module->relocations[entry->d_tag == DT_JMPREL].entries = address;
        break;
    case DT_RELASZ:
    case DT_PLTRELSZ:
        module->relocations[entry->d_tag == DT_PLTRELSZ].size = value;
        break;
    case DT_RELACOUNT:
        module->n_relative = value;
        break;
    default:
        break;
    }
}

struct visitor {
    bool (*visit)(const struct module *module, void *data);
    void *data;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *data)
{
    const struct visitor *visitor = data;
    struct module module = {.file = info->dlpi_name,
                            .base = info->dlpi_addr,
                            .segments = info->dlpi_phdr,
                            .n_segments = info->dlpi_phnum};
    (void)size;
    for (size_t i = 0; i < module.n_segments; i++)
        if (module.segments[i].p_type == PT_DYNAMIC)
            for (const Elf64_Dyn *entry = (void *)(module.base + module.segments[i].p_vaddr);
                 entry->d_tag != DT_NULL; entry++)
                read_entry(&module, entry);
    return module.symbols && module.strings && visitor->visit(&module, visitor->data);
}

bool cali_modules_each(bool (*visit)(const struct module *module, void *data), void *data)
{
    return dl_iterate_phdr(visit_module, &(struct visitor){visit, data}) != 0;
}

const Elf64_Phdr *cali_module_segment(const struct module *module, uintptr_t address)
{
    for (const Elf64_Phdr *at = module->segments; at < module->segments + module->n_segments; at++)
        if (at->p_type == PT_LOAD && address - module->base - at->p_vaddr < at->p_memsz)
            return at;
    return NULL;
}

struct search {
    const void *key;
    void *result;
};

static bool holds_address(const struct module *module, void *data)
{
    const struct search *search = data;
    if (!cali_module_segment(module, (uintptr_t)search->key))
        return false;
    *(struct module *)search->result = *module;
    return true;
}

bool cali_module_at(const void *address, struct module *module)
{
    return cali_modules_each(holds_address, &(struct search){address, module});
}

/* ---- Symbols ---- */

/* Both give the index that follows `index` in the name's hash chain, or the first; 0 at the end. */
static uint32_t next_in_gnu_chain(const uint32_t *table, const char *name, uint32_t index)
{
    const uint32_t n_buckets = table[0], first_hashed = table[1], bloom_words = table[2];
    const uint32_t *buckets = table + 4 + 2 * (size_t)bloom_words;
    if (index)
        return buckets[n_buckets + index - first_hashed] & 1 ? 0 : index + 1;
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return n_buckets ? buckets[hash % n_buckets] : 0;
}

static uint32_t next_in_sysv_chain(const uint32_t *table, const char *name, uint32_t index)
{
    const uint32_t n_buckets = table[0], *buckets = table + 2;
    if (index)
        return buckets[n_buckets + index];
    uint32_t hash = 0;
    for (; *name; name++) {
        hash = (hash << 4) + (unsigned char)*name;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    return n_buckets ? buckets[hash % n_buckets] : 0;
}

Elf64_Sym *cali_module_next_definition(const struct module *module, const char *name,
                                       const Elf64_Sym *after)
{
    uint32_t index = after ? (uint32_t)(after - module->symbols) : 0;
    while ((index = module->gnu_hash ? next_in_gnu_chain(module->gnu_hash, name, index)
                    : module->hash   ? next_in_sysv_chain(module->hash, name, index)
                                     : 0)) {
        Elf64_Sym *symbol = &module->symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) <= STT_FUNC &&
            strcmp(module->strings + symbol->st_name, name) == 0)
            return symbol;
    }
    return NULL;
}

void *cali_module_find(const struct module *module, const char *name)
{
    for (const Elf64_Sym *at = NULL; (at = cali_module_next_definition(module, name, at));)
        if (!module->versions || !(module->versions[at - module->symbols] & HIDDEN_VERSION))
            return (void *)(module->base + at->st_value);
    return NULL;
}

static bool defines(const struct module *module, void *data)
{
    struct search *search = data;
    search->result = cali_module_find(module, search->key);
    return search->result != NULL;
}

void *cali_modules_find(const char *name)
{
    struct search search = {name, NULL};
    cali_modules_each(defines, &search);
    return search.result;
}

/* Called back only for the lock, which keeps the list still. */
static int find_beside_program(struct dl_phdr_info *unused, size_t size, void *data)
{
    (void)unused;
    (void)size;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        struct module module = {.base = map->l_addr};
        for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
            read_entry(&module, entry);
        if (module.symbols && module.strings && defines(&module, data))
            break;
    }
    return 1;
}

void *cali_modules_find_beside_program(const char *name)
{
    struct search search = {name, NULL};
    dl_iterate_phdr(find_beside_program, &search);
    return search.result;
}

/* ---- Rewriting ---- */

static int protection_of(const struct module *module, uintptr_t address, uintptr_t page_mask)
{
    for (const Elf64_Phdr *at = module->segments; at < module->segments + module->n_segments;
         at++) {
        const uintptr_t start = module->base + at->p_vaddr;
        if (at->p_type == PT_GNU_RELRO && address >= (start & page_mask) &&
            address < ((start + at->p_memsz) & page_mask))
            return PROT_READ;
    }
    const Elf64_Word flags = cali_module_segment(module, address)->p_flags;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

bool cali_module_write(const struct module *module, uintptr_t address, uintptr_t value)
{
    const uintptr_t page_mask = -(uintptr_t)getpagesize();
    const int protection = protection_of(module, address, page_mask);
    void *page = (void *)(address & page_mask);
    if (!(protection & PROT_WRITE) && mprotect(page, 1, protection | PROT_WRITE) != 0)
        return false;
    __atomic_store_n((uintptr_t *)address, value, __ATOMIC_RELEASE);
    if (!(protection & PROT_WRITE))
        mprotect(page, 1, protection);
    return true;
}

bool cali_module_redirect(const struct module *module, slot_chooser *choose, void *data)
{
    bool is_done = true;
    for (int table = 0; table < 2; table++) {
        for (size_t i = table ? 0 : module->n_relative;
             i < module->relocations[table].size / sizeof(Elf64_Rela); i++) {
            const Elf64_Rela *entry = &module->relocations[table].entries[i];
            const unsigned type = ELF64_R_TYPE(entry->r_info);
            const uintptr_t address = module->base + entry->r_offset;
            if ((type != PLT_SLOT && type != GOT_SLOT && type != POINTER) ||
                address % sizeof address)
                continue;
            const uintptr_t target = __atomic_load_n((uintptr_t *)address, __ATOMIC_RELAXED);
            const Elf64_Sym *symbol = &module->symbols[ELF64_R_SYM(entry->r_info)];
            /* Until its first call, a PLT slot points back into the module. */
            const struct slot slot = {module->strings + symbol->st_name, target,
                                      type == PLT_SLOT && cali_module_segment(module, target)};
            const uintptr_t chosen = choose(module, &slot, data);
            if (chosen && !cali_module_write(module, address, chosen))
                is_done = false;
        }
    }
    return is_done;
}

/* The dynamic symbols and relocations of the modules that are loaded: the program and its
 * libraries. Unlike dlsym, this sees into RTLD_LOCAL, and never takes a PLT entry for the function.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

struct module {
    const char *file; /* "" for the program */
    uintptr_t base;
    const Elf64_Phdr *segments;
    size_t n_segments;
    Elf64_Sym *symbols;
    const char *strings;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *hash;
    struct {
        const Elf64_Rela *entries;
        size_t size;
    } relocations[2]; /* of data, and of the PLT */
    size_t
        n_relative; /* the first so many of the data's have no symbol; most of a large library's */
};

/* In the order of loading, until `visit` gives true. Gives whether it did. */
bool cali_modules_each(bool (*visit)(const struct module *module, void *data), void *data);
/* The one that holds the address. */
bool cali_module_at(const void *address, struct module *module);
/* The first definition in any module, or NULL. */
void *cali_modules_find(const char *name);
/* The same in the program's own linker namespace, wherever dlmopen has put the caller. */
void *cali_modules_find_beside_program(const char *name);

/* NULL if the address lies outside the module. */
const Elf64_Phdr *cali_module_segment(const struct module *module, uintptr_t address);
/* The module's own definition, in its default version; or NULL. */
void *cali_module_find(const struct module *module, const char *name);
/* Its definitions in every version, one by one: `after` is NULL for the first. */
Elf64_Sym *cali_module_next_definition(const struct module *module, const char *name,
                                       const Elf64_Sym *after);

/* A GOT entry, or a pointer in the module's data that the dynamic linker has filled in. */
struct slot {
    const char *name;
    uintptr_t target;
    bool is_unbound; /* or bound to the module's own definition */
};

/* Gives the slot's new target, or 0 to leave it. */
typedef uintptr_t slot_chooser(const struct module *module, const struct slot *slot, void *data);

/* Both write through RELRO, while other threads use the module. False, with errno, if refused. */
bool cali_module_redirect(const struct module *module, slot_chooser *choose, void *data);
bool cali_module_write(const struct module *module, uintptr_t address, uintptr_t value);

#pragma GCC visibility pop

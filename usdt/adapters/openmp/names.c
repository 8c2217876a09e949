#include "usdt/adapters/openmp/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "omp parallel "
#define FUNCTION_SIZE 400
#define GCC_SUFFIX "._omp_fn."

struct file {
    const char *bytes;
    size_t size;
};

static const void *part_of(const struct file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

/* Gives the function's address, or 0. A file that has been replaced has other segments. */
static uintptr_t search_symbols(const struct file *file, const struct module *module,
                                uintptr_t address, char name[FUNCTION_SIZE])
{
    const size_t segments_size = module->n_segments * sizeof(Elf64_Phdr);
    const Elf64_Ehdr *header = part_of(file, 0, sizeof *header);
    const void *segments = header ? part_of(file, header->e_phoff, segments_size) : NULL;
    const Elf64_Shdr *sections =
        segments && memcmp(segments, module->segments, segments_size) == 0
            ? part_of(file, header->e_shoff, header->e_shnum * sizeof *sections)
            : NULL;
    for (size_t i = 0; sections && i < header->e_shnum; i++) {
        const Elf64_Shdr *table = &sections[i];
        if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) ||
            table->sh_link >= header->e_shnum)
            continue;
        const Elf64_Shdr *strings = &sections[table->sh_link];
        const Elf64_Sym *symbols = part_of(file, table->sh_offset, table->sh_size);
        const char *texts = part_of(file, strings->sh_offset, strings->sh_size);
        for (size_t s = 0; symbols && texts && s < table->sh_size / sizeof *symbols; s++) {
            const Elf64_Sym *symbol = &symbols[s];
            if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_name >= strings->sh_size ||
                address - module->base - symbol->st_value >= symbol->st_size)
                continue;
            const size_t room = strings->sh_size - symbol->st_name;
            snprintf(name, FUNCTION_SIZE, "%.*s",
                     (int)(room < FUNCTION_SIZE ? room : FUNCTION_SIZE), texts + symbol->st_name);
            return module->base + symbol->st_value;
        }
    }
    return 0;
}

/* The bodies of regions are local functions, which dladdr does not know. */
static uintptr_t find_function(const struct module *module, uintptr_t address,
                               char name[FUNCTION_SIZE])
{
    struct stat status;
    const int fd = open(*module->file ? module->file : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    struct file file = {MAP_FAILED, fstat(fd, &status) == 0 ? (size_t)status.st_size : 0};
    file.bytes = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (file.bytes == MAP_FAILED)
        return 0;
    const uintptr_t start = search_symbols(&file, module, address, name);
    munmap((void *)file.bytes, file.size);
    return start;
}

/* A C++ program has the means. What a compiler has added after a dot stays. */
static void demangle(char name[FUNCTION_SIZE])
{
    char *(*function)(const char *, char *, size_t *, int *) = cali_modules_find("__cxa_demangle");
    char mangled[FUNCTION_SIZE];
    const size_t length = strcspn(name, ".");
    if (!function || strncmp(name, "_Z", 2) != 0)
        return;
    memcpy(mangled, name, FUNCTION_SIZE);
    name[length] = '\0';
    char *plain = function(name, NULL, NULL, &(int){0});
    snprintf(name, FUNCTION_SIZE, "%s%s", plain ? plain : "", mangled + (plain ? length : 0));
    free(plain);
}

static const char *base_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Without -g, the file is "unknown" and the line 0. */
static bool name_by_source(const char *source, char name[REGION_NAME_SIZE])
{
    const char *file = *source == ';' ? source + 1 : NULL;
    const char *function = file ? strchr(file, ';') : NULL;
    const char *line = function ? strchr(function + 1, ';') : NULL;
    if (!line || line[1] < '1' || line[1] > '9')
        return false;
    const char *slash = memrchr(file, '/', (size_t)(function - file));
    file = slash ? slash + 1 : file;
    snprintf(name, REGION_NAME_SIZE, PREFIX "%.*s (%.*s:%.*s)", (int)(line - function - 1),
             function + 1, (int)(function - file), file, (int)strcspn(line + 1, ";"), line + 1);
    return true;
}

void cali_openmp_name_region(const struct team *team, char name[REGION_NAME_SIZE])
{
    char function[FUNCTION_SIZE];
    struct module module;
    const uintptr_t body = (uintptr_t)team->body, call = (uintptr_t)team->call->return_address - 1;
    if (team->source && name_by_source(team->source, name))
        return;
    if (!cali_module_at(team->body, &module)) {
        snprintf(name, REGION_NAME_SIZE, PREFIX "%p", team->body);
        return;
    }
    /* GCC names a body after the function around it. LLVM only numbers them. */
    if (find_function(&module, body, function) && strstr(function, GCC_SUFFIX)) {
        demangle(function);
        snprintf(name, REGION_NAME_SIZE, PREFIX "%s", function);
        return;
    }
    const uintptr_t caller = team->source ? find_function(&module, call, function) : 0;
    if (caller)
        demangle(function);
    snprintf(name, REGION_NAME_SIZE, PREFIX "%.*s+%#zx", FUNCTION_SIZE,
             caller ? function : base_name(*module.file ? module.file : program_invocation_name),
             caller ? call - caller : body - module.base);
}

/* An allocator with operators new and delete of its own. Like jemalloc's, some of them call its
 * malloc by name and some do not. */
#include <stdlib.h>

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void libc_free(void *block) __asm__("__libc_free");
void *new_object(size_t size) __asm__("_Znwm");
void *new_array(size_t size) __asm__("_Znam");
void delete_object(void *block) __asm__("_ZdlPv");

void *malloc(size_t size)
{
    return libc_malloc(size);
}

void free(void *block) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    libc_free(block);
}

void *new_object(size_t size)
{
    return libc_malloc(size);
}

void *new_array(size_t size)
{
    void *(*volatile by_name)(size_t) = malloc;
    return by_name(size);
}

void delete_object(void *block)
{
    libc_free(block);
}

/* The symbols and code of an ELF file, which may have been written by anyone. Addresses are as
 * linked. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct CbImage CbImage;

typedef struct {
    uint64_t start, end;
} CbExtent;

static inline gboolean cb_extent_holds(const CbExtent *extent, uint64_t address)
{
    return address >= extent->start && address < extent->end;
}

typedef struct {
    const char *name;
    CbExtent extent;
    gboolean is_chooser; /* an IFUNC: it only picks the code that calls go to */
} CbFunctionSymbol;

/* NULL unless it is a program or library for this processor. `fd` must outlive it. The path is
 * for finding a separate debug file. */
CbImage *cb_image_open(int fd, const char *path);
void cb_image_free(CbImage *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbImage, cb_image_free)

gboolean cb_image_is_program(const CbImage *image);
gboolean cb_image_is_static(const CbImage *image); /* a program with no dynamic loader */
gboolean cb_image_is_go(const CbImage *image);
uint64_t cb_image_entry(const CbImage *image);
/* Code that runs once, when the file is loaded; 0 if there is none. */
uint64_t cb_image_start_up(const CbImage *image);

/* CbFunctionSymbol, by address. */
const GArray *cb_image_functions(CbImage *image);
/* NULL if there is none. */
const CbFunctionSymbol *cb_image_function(CbImage *image, const char *name);
/* Whether it takes one of these from another file. The list ends in NULL. */
gboolean cb_image_imports(const CbImage *image, const char *const *names);
/* Of a variable; 0 if there is none, or several. */
uint64_t cb_image_variable(CbImage *image, const char *name);

/* The function around an address, by the symbols or else the unwinding tables. Stubs that lead to
 * other files have none. */
gboolean cb_image_extent(CbImage *image, uint64_t address, CbExtent *extent);
/* Whether the unwinding tables say that the function still has something on the stack here. */
gboolean cb_image_has_frame(CbImage *image, uint64_t address);

/* In the file; 0 unless all `size` bytes are there, as code or else as writable data. */
uint64_t cb_image_offset(const CbImage *image, uint64_t address, uint64_t size, gboolean code);
/* Whether the page of the file that has this writable data is mapped for an earlier writable
 * segment too, as lld and mold have it. */
gboolean cb_image_maps_twice(const CbImage *image, uint64_t address);
gboolean cb_image_read_code(const CbImage *image, uint64_t address, void *to, size_t size);
/* CbExtent, of all the code. */
GArray *cb_image_code(const CbImage *image);

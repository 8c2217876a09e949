#include "tools/recipes/catalog.h"

#define FILE(path) ".incbin \"" path "\"\n.byte 0\n"

__asm__(".pushsection .rodata\n.globl cb_built_in_specs\n.hidden cb_built_in_specs\n"
        "cb_built_in_specs:\n" FILES ".byte 0\n.popsection");

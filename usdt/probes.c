/* The probe sites, each with its stapsdt note, and the note that gives the format's version. */
#include "usdt/state.h"

#define TEXT_(x) #x
#define TEXT(x) TEXT_(x)

// clang-format off
#define NOTE(section, owner, type, description)                                                    \
    ".pushsection " section "\n"                                                                   \
    ".balign 4\n"                                                                                  \
    ".4byte 992f-991f, 994f-993f, " TEXT(type) "\n"                                                \
    "991: .asciz \"" owner "\"\n"                                                                  \
    "992: .balign 4\n"                                                                             \
    "993:\n" description                                                                           \
    "994: .balign 4\n"                                                                             \
    ".popsection\n"

#define PROBE(name, semaphore, code, arguments)                                                    \
    "990:\n" code                                                                                  \
    NOTE(".note.stapsdt,\"\",\"note\"", "stapsdt", 3,                                               \
         ".8byte 990b, _.stapsdt.base, cali_usdt_process+2*" TEXT(semaphore) "\n"                  \
         ".asciz \"cali\", \"" name "\", \"" arguments "\"\n")

/* Readers compare this section's address with the one in the notes, to allow for prelinking.
 * <sys/sdt.h> puts the same byte in the same group, so a module has one. */
__asm__(".pushsection .stapsdt.base,\"aG\",%progbits,.stapsdt.base,comdat\n"
        ".weak _.stapsdt.base\n"
        ".hidden _.stapsdt.base\n"
        "_.stapsdt.base: .space 1\n"
        ".size _.stapsdt.base, 1\n"
        ".popsection\n"
        NOTE(".note.cali-bpf,\"a\",%note", CALI_ABI_NOTE_OWNER, CALI_ABI_NOTE_TYPE,
             ".4byte " TEXT(CALI_ABI_VERSION) "\n"
             ".4byte cali_usdt_process-.\n"));

#define SELECT_SITES ".rept " TEXT(CALI_ABI_SELECT_SITES) "\nnop\n.endr\n"

/* In assembly, since it must run at any address whatever the compiler's flags. The sites after the
 * gap never fire: they are there for their semaphores, which a second mapping would raise twice. */
__asm__(".pushsection .text.cali_usdt_probes,\"ax\",%progbits\n"
        ".balign " TEXT(ARCH_DRAIN_ALIGNMENT) "\n"
        ".globl cali_usdt_probe_drain\n"
        ".hidden cali_usdt_probe_drain\n"
        ".type cali_usdt_probe_drain, %function\n"
        "cali_usdt_probe_drain: .cfi_startproc\n"
        ARCH_CALL_TARGET
        PROBE("drain", CALI_ABI_PRESENT, ARCH_PROBE_SITE, ARCH_ARGUMENTS)
        "ret\n"
        ".cfi_endproc\n"
        ".size cali_usdt_probe_drain, .-cali_usdt_probe_drain\n"
        ".org 990b + " TEXT(CALI_ABI_SPARE_SELECT) "\n"
        SELECT_SITES
        ".org cali_usdt_probe_drain + " TEXT(ARCH_MAX_PAGE_SIZE) "\n"
        PROBE("select", CALI_ABI_SELECTED, SELECT_SITES, "")
        PROBE("direct", CALI_ABI_DIRECT, "nop\n", "")
        PROBE("mute", CALI_ABI_MUTING, "nop\n", "")
        ".4byte _.stapsdt.base-.\n" /* keeps it under --gc-sections, which notes do not */
        ".popsection\n");

/* These two have the same code. In a section each, lld's --icf=all would make them one site. */
#define KEPT_APART __attribute__((section(".text.cali_usdt_probes")))

KEPT_APART void cali_usdt_probe_begin(const char *text, uint64_t kind, int64_t iteration)
{
    __asm__ volatile(PROBE("begin", CALI_ABI_BEGIN, ARCH_PROBE_SITE, "8@%0 8@%1 -8@%2")
                     :: "r"(text), "r"(kind), "r"(iteration) : "memory");
}

KEPT_APART void cali_usdt_probe_end(const char *text, uint64_t kind, int64_t iteration)
{
    __asm__ volatile(PROBE("end", CALI_ABI_END, ARCH_PROBE_SITE, "8@%0 8@%1 -8@%2")
                     :: "r"(text), "r"(kind), "r"(iteration) : "memory");
}
// clang-format on

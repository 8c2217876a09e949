/* A program with USDT probes of its own, behind semaphores. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT: the name is <sys/sdt.h>'s */
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>

#define SEMAPHORE(name)                                                                            \
    volatile unsigned short shop_##name##_semaphore __attribute__((section(".probes")))
SEMAPHORE(order__start);
SEMAPHORE(order__done);
SEMAPHORE(order__failed);
SEMAPHORE(batch__start);
SEMAPHORE(batch__done);
SEMAPHORE(tally);

static int batches[2] = {0, -3};

/* arg1 is in a floating-point register, and arg2 is named by its symbol. */
#if defined(__x86_64__)
// clang-format off
#define BEGIN_BATCH(text)                                                                          \
    __asm__ volatile(STAP_PROBE_ASM(shop, batch__start, 8@%[name] 8@%%xmm0 -4@4+batches(%%rip))    \
                     :                                                                             \
                     : [name] "m"(text), "m"(batches))
/* 7, -3 and 5, as a probe in assembly may have them: with no size, and with commas and spaces. */
#define TALLY()                                                                                    \
    __asm__ volatile(_SDT_ASM_BODY(shop, tally, _SDT_ASM_1,                                        \
                                   (.ascii "%%eax, -4@(%%rdx, %%rcx, 4) $5 4f@(%%rsp)"))           \
                     _SDT_ASM_BASE                                                                 \
                     :                                                                             \
                     : "a"(0x100000007), "d"(batches), "c"(1L), "m"(batches))
// clang-format on
#else
#define BEGIN_BATCH(text) STAP_PROBE3(shop, batch__start, text, 0.5, batches[1])
#define TALLY() STAP_PROBE3(shop, tally, 7, batches[1], 5)
#endif

static void begin_order(const char *item, int amount)
{
    if (shop_order__start_semaphore)
        STAP_PROBE2(shop, order__start, item, amount);
}

static void order(const char *item, int amount)
{
    begin_order(item, amount);
    STAP_PROBE(shop, order__done);
}

int main(void)
{
    static char text[5000];
    const char *label = "morning";
    BEGIN_BATCH(label);
    TALLY();
    for (int i = 0; i < 6; i++) {
        snprintf(text, sizeof text, "item %d", i % 2);
        order(text, -7);
    }
    memset(text, 'x', sizeof text - 1);
    order(text, 1);
    text[sizeof text - 2] = 'y';
    order(text, 1);

    /* It outlasts its batch. */
    begin_order("late", 1);
    STAP_PROBE(shop, batch__done);
    STAP_PROBE(shop, order__done);

    STAP_PROBE(shop, order__done);
    begin_order("doomed", 1);
    begin_order("doomed", 1);
    STAP_PROBE(shop, order__failed);
    order("last", 1);
    order("", 2);
    return 0;
}

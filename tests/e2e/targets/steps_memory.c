/* Looking at the library's memory, and writing over it as a faulty program would. The calling
 * thread must have marked before. */
#include "puppet.h"

#include <caliper/cali.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

STEP(show_semaphores, "show-semaphores")
{
    REQUIRE(cali_usdt_self);
    say("semaphores %" PRIu64 "\nsemaphores-pid %d", cali_usdt_self->head.semaphores, getpid());
}

/* count-sent { ... }: tells how many of the block's marks were put in the ring. */
STEP(count_sent, "count-sent")
{
    REQUIRE(cali_usdt_self);
    const uint64_t before = cali_usdt_self->head.written;
    perform(take_block(script));
    say("sent %" PRIu64, cali_usdt_self->head.written - before);
}

static uint64_t noise(void)
{
    static uint64_t state = 88172645463325252U;
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static void fill(void *memory, size_t size)
{
    for (unsigned char *byte = memory; size > 0; size--)
        *byte++ = (unsigned char)noise();
}

/* With stamps that pass for true, so that the rest of each mark is looked at. */
static void forge_marks(struct cali_abi_thread *thread)
{
    const uint64_t stamp = thread->ring[(thread->head.written - 1) % CALI_ABI_RING_SIZE].stamp;
    for (int i = 0; i < CALI_ABI_RING_SIZE / 2; i++)
        thread->ring[thread->head.written++ % CALI_ABI_RING_SIZE] = (struct cali_abi_mark){
            stamp + i, CALI_ABI_WORD(noise() % 8, noise() % 1100, noise() >> 17)};
}

/* scribble PART. The puppet may crash if it marks afterwards. */
STEP(scribble, "scribble")
{
    const char *part = take_word(script);
    struct cali_abi_thread *thread = cali_usdt_self;
    REQUIRE(thread);
    struct cali_abi_process *process = (struct cali_abi_process *)thread->head.semaphores;

    if (strcmp(part, "ring") == 0) {
        fill(thread->ring, sizeof thread->ring);
        thread->head.written += CALI_ABI_RING_SIZE / 2;
    } else if (strcmp(part, "marks") == 0) {
        forge_marks(thread);
    } else if (strcmp(part, "ring-count") == 0) {
        thread->head.written = noise();
    } else if (strcmp(part, "stack") == 0) {
        fill(thread->stack, sizeof thread->stack);
        thread->head.position = (thread->head.position + CALI_ABI_UNRECORDED) | CALI_ABI_DEPTH_MASK;
    } else if (strcmp(part, "name") == 0) {
        memset((void *)thread->stack[0].name, 0xff, 64);
    } else if (strcmp(part, "head") == 0) {
        fill(&thread->head, sizeof thread->head);
    } else if (strcmp(part, "list-cycle") == 0) {
        thread->head.next = thread->head.self;
    } else if (strcmp(part, "list-start") == 0) {
        process->threads = noise();
    } else {
        give_up(part);
    }
}

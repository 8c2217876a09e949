#include "tools/collector/raw_sample.h"

#include "loader/base/procfs.h"
#include "tools/collector/events.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE 4096UL /* or a part of one */
#define MOST_MODULES 65536
/* For code that comes and goes behind the back of dlopen and dlclose. */
#define SAMPLES_PER_RESENDING 1024

extern void *top_of_first_stack __asm__("__libc_stack_end");

/* ---- Reading memory that may not be there ---- */

/* The kernel reads the set before it finds the request invalid. */
static gboolean is_readable(uint64_t address)
{
    return arch_own_call(SYS_rt_sigprocmask, -1, (long)address, 0, 8, 0) == -EINVAL;
}

/* Gives how many bytes there were, of whole words. A seccomp filter may punish process_vm_readv
 * with death, and a sanitizer's memcpy would object to the stack. */
__attribute__((no_sanitize("address", "thread"))) static size_t peek(uint64_t *to, uint64_t from,
                                                                     size_t size)
{
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0) {
        const ssize_t n = syscall(SYS_process_vm_readv, cb_own_tid(), &(struct iovec){to, size}, 1,
                                  &(struct iovec){(void *)from, size}, 1, 0);
        if (n >= 0 || errno == EFAULT)
            return (size_t)MAX(n, 0);
    }
    size_t done = 0;
    for (uint64_t at = from; done < size && from >= LOWEST_ADDRESS && from % 8 == 0 &&
                             ((done && at % PAGE) || is_readable(at));
         at += 8, done += 8)
        *to++ = *(const volatile uint64_t *)at;
    return done;
}

/* ---- The stack ---- */

uint64_t cb_interrupted_at(const CbInterruption *interruption)
{
#if defined(__x86_64__)
    return (uint64_t)interruption->context->uc_mcontext.gregs[REG_RIP];
#else
    return interruption->context->uc_mcontext.pc;
#endif
}

static void copy_registers(const mcontext_t *cpu, uint64_t *registers)
{
#if defined(__x86_64__)
    static const uint8_t of_dwarf[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                       REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                       REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int number = 0; number < CB_DWARF_REGISTERS; number++)
        registers[CB_REGISTER_OF_DWARF(number)] = (uint64_t)cpu->gregs[of_dwarf[number]];
#else
    memcpy(registers, cpu->regs, sizeof cpu->regs);
    registers[CB_REGISTER_SP] = cpu->sp;
    registers[CB_REGISTER_PC] = cpu->pc;
#endif
}

/* Frame pointers, if there are any, lead on where the copy ends. */
static void follow_frame_pointers(CbSampleEvent *draft, uint64_t floor, uint64_t top)
{
    struct cb_sample *sample = &draft->sample;
    uint64_t *record = draft->words + sample->head_words;
    for (uint64_t at = sample->first_record = sample->registers[CB_REGISTER_FP];
         sample->record_words < 2 * CB_FRAME_RECORDS && at >= floor && at < top && at % 8 == 0 &&
         peek(record, at, 16) == 16;
         record += 2, sample->record_words += 2) {
        floor = at + 16;
        at = record[0];
    }
    if (sample->record_words)
        sample->tail_words = (uint32_t)peek(record, floor, CB_SHORT_COPY_BYTES) / 8;
}

static void copy_stack(CbSampleEvent *draft)
{
    const uint64_t sp = draft->sample.registers[CB_REGISTER_SP] & ~7UL;
    /* The C library puts a thread's own data just above its stack. */
    const uint64_t size =
        (MIN(MIN(arch_thread_pointer() - sp, (uint64_t)top_of_first_stack - sp), ~sp - 8) + 8) &
        ~7UL;
    draft->sample.head_words = (uint32_t)peek(draft->words, sp, MIN(size, CB_LONG_COPY_BYTES)) / 8;
    if (draft->sample.head_words == CB_LONG_COPY_BYTES / 8)
        follow_frame_pointers(draft, sp, sp + size);
}

/* ---- The code ---- */

static uint64_t own_module, last_module; /* struct link_map; the first is never unloaded */
static uint64_t unloads;
static uint64_t samples_of[CB_SLOTS], sent_code_of[CB_SLOTS];

void cb_raw_samples_init(void)
{
    Dl_info symbol;
    dladdr1(&own_module, &symbol, (void **)&own_module, RTLD_DL_LINKMAP);
}

void cb_raw_samples_start(uint32_t slot)
{
    samples_of[slot] = sent_code_of[slot] = 0;
}

void cb_raw_samples_note_unload(void)
{
    __atomic_add_fetch(&unloads, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(&last_module, 0, __ATOMIC_SEQ_CST);
}

/* A number that changes with the modules. The dynamic linker appends to its list, whose lock we
 * cannot take. */
static uint64_t version_of_code(uint32_t slot)
{
    const uint64_t samples = __atomic_fetch_add(&samples_of[slot], 1, __ATOMIC_RELAXED);
    const uint64_t unloaded = __atomic_load_n(&unloads, __ATOMIC_SEQ_CST);
    uint64_t known = __atomic_load_n(&last_module, __ATOMIC_SEQ_CST);
    uint64_t at = known && samples % SAMPLES_PER_RESENDING ? known : own_module, next;
    for (int n = 0; n < MOST_MODULES &&
                    peek(&next, at + offsetof(struct link_map, l_next), sizeof next) && next;
         n++)
        at = next;
    __atomic_store_n(&last_module, at, __ATOMIC_SEQ_CST);
    if (unloaded != __atomic_load_n(&unloads, __ATOMIC_SEQ_CST))
        __atomic_store_n(&last_module, 0, __ATOMIC_SEQ_CST);
    return (at * HASH_MULTIPLIER + unloaded) * HASH_MULTIPLIER + samples / SAMPLES_PER_RESENDING;
}

/* Waits for the reader only if the event's `address` says that the thread is in a mark. */
static gboolean offer(const struct cb_event *event, const void *body, size_t size)
{
    if (event->address)
        return cb_send(cb_here.arena, event, sizeof *event, body, size);
    const CbArenaHeader *header = cb_here.arena->header;
    const uint64_t sent = __atomic_load_n(&header->sent, __ATOMIC_ACQUIRE);
    return excess(sent, __atomic_load_n(&header->received, __ATOMIC_ACQUIRE)) <
               CB_QUEUED_SAMPLE_BYTES &&
           cb_arena_send(cb_here.arena, event, sizeof *event, body, size);
}

static gboolean send_code(struct cb_event event, char *text, size_t room)
{
    const long fd = arch_own_call(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/maps",
                                  O_RDONLY | O_CLOEXEC, 0, 0);
    gboolean sent = fd >= 0;
    event.type = CB_EVENT_CODE;
    for (long n, left = 0; sent && (n = arch_own_call(SYS_read, fd, (long)(text + left),
                                                      (long)room - left, 0, 0)) > 0;) {
        char *line = text, *const end = text + left + n;
        for (char *stop; sent && (stop = memchr(line, '\n', (size_t)(end - line)));
             line = stop + 1) {
            const char *modes = memchr(line, ' ', (size_t)(stop - line));
            event.length = (uint16_t)MIN(stop - line, UINT16_MAX);
            sent = !modes || modes[3] != 'x' || offer(&event, line, event.length);
        }
        memmove(text, line, (size_t)(left = end - line));
    }
    if (fd >= 0)
        arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return sent;
}

/* ---- The sample ---- */

static gboolean send_sample(uint32_t slot, const ucontext_t *context, CbSampleEvent *draft)
{
    const uint32_t process = cb_slots[slot].process;
    const uint64_t version = version_of_code(slot);
    draft->header = (struct cb_event){CB_EVENT_SAMPLE, .process = process,
                                      .serial = TABLES.processes[process].serial,
                                      .address = !draft->sample.weight};
    if (version != __atomic_load_n(&sent_code_of[slot], __ATOMIC_ACQUIRE)) {
        if (!send_code(draft->header, (char *)draft->words, 4 * PAGE))
            return FALSE; /* none is better than one with the wrong names */
        __atomic_store_n(&sent_code_of[slot], version, __ATOMIC_RELEASE);
    }
    struct cb_sample *sample = &draft->sample;
    copy_registers(&context->uc_mcontext, sample->registers);
    copy_stack(draft);
    return offer(&draft->header, sample,
                 sizeof *sample +
                     8UL * (sample->head_words + sample->record_words + sample->tail_words));
}

void cb_raw_sample_send(const CbInterruption *interruption, uint32_t slot, uint64_t weight,
                        CbSampleEvent *draft)
{
    const struct thread_state *state = interruption->state;
    struct cb_thread *thread = state && state->folding >> slot & 1 ? state->threads[slot] : NULL;
    cb_here.arena = cb_slots[slot].arena;
    if (!CONTROL.on)
        return;
    /* A mark that is half folded must find the nodes as it left them. */
    if (thread)
        draft->sample = (struct cb_sample){
            .ktime_ns = now_ns(),
            .weight = weight,
            .thread = thread->index,
            .node = !interruption->is_in_fold ? sampled_node(thread->index, charged(thread))
                    : thread->slice           ? thread->slice
                                              : thread->top};
    if (!thread || !send_sample(slot, interruption->context, draft))
        __atomic_add_fetch(&cb_here.arena->header->sampling.dropped, 1, __ATOMIC_RELAXED);
}

/* ---- The interruption ---- */

CbInterruption cb_interruption_begin(const ucontext_t *context)
{
    CbInterruption self = {context, .is_of_collector = cb_here.paused || cb_here.slow,
                           .arena = cb_here.arena};
    struct thread_state *state = cb_here.thread ? cb_here.thread->collector_state : NULL;
    if (self.is_of_collector)
        return self;
    cb_here.slow = 1; /* signals are blocked already */
    self.is_in_fold = state && holder_of(state) == OWNER;
    /* While another thread holds it, marks stay in the ring, and the region is not known. */
    if (self.is_in_fold || (state && try_lock_state(state, OWNER)))
        self.state = state;
    if (self.state && !self.is_in_fold && cb_has_new_events(&state->events))
        cb_events_charge(cb_here.thread, state);
    self.began_ns = clock_ns(CLOCK_MONOTONIC);
    return self;
}

void cb_interruption_end(const CbInterruption *self)
{
    if (self->is_of_collector)
        return;
    if (self->state && !self->is_in_fold) {
        const uint64_t spent_ns = clock_ns(CLOCK_MONOTONIC) - self->began_ns;
        cb_events_skip(self->state);
        EACH_SLOT (slot, self->state->folding) {
            struct cb_thread *thread = enter_slot(self->state, slot);
            if (CONTROL.on)
                thread->pending_overhead_ns += spent_ns;
        }
        unlock_state(self->state);
    }
    cb_here.slow = 0;
    cb_here.arena = self->arena;
}

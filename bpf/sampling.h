/* The programs that take samples (see sample.h). */
#pragma once

#include "bpf/sample.h"
#include "bpf/traps.h"

#define COPY_PAGE 4096
#define USUAL_STACK_BYTES (64 << 20)
#define FOUR_GB (1ULL << 32)
#define LOWEST_MAPPING 65536

/* How much of the stack is copied for a sample; 0 if none are taken. */
const volatile uint32_t head_bytes;

/* One for each CPU, used under the lock of its current thread; and one for on_sleeper. */
struct draft {
    uint64_t from, to; /* what is being copied */
    uint64_t top;      /* of the stack, or as good a bound as there is */
    uint64_t lowest_code;
    uint32_t words;
    struct cb_sample sample;
    uint64_t word[CB_SAMPLE_WORDS + COPY_PAGE / 8];
};

SHARED_ARRAY(drafts, struct draft, draft_at)
SHARED_ARRAY(sample_slots, struct cb_sample_slot, slot_at)

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct___sampling {
    CB_THREAD_POINTER_FIELDS;
};

struct task_struct___sampling {
    struct thread_struct___sampling thread;
};

struct mm_struct___sampling {
    unsigned long start_code, start_stack, mmap_base;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

INLINE struct draft *own_draft(void)
{
    return draft_at(bpf_get_smp_processor_id() + 1);
}

INLINE uint64_t *word_at(struct draft *draft, uint64_t index)
{
    barrier_var(index);
    if (index >= CB_SAMPLE_WORDS)
        return NULL;
    barrier_var(index); /* Linux 6.1 must see the bound before the sum */
    return &draft->word[index];
}

/* ---- Reading the user stack ---- */

INLINE bool may_be_address(const struct draft *draft, uint64_t word)
{
    return word >= draft->lowest_code && (CB_CODE_IS_SIGNED || word <= CB_CODE_ADDRESS_MASK);
}

/* A page that is not there reads as zeros: a large local array may never have been touched. */
static long copy_step(uint32_t step, void *unused)
{
    (void)step;
    (void)unused;
    struct draft *draft = own_draft();
    if (!draft || draft->from >= draft->to)
        return 1;
    uint64_t *to = word_at(draft, draft->words);
    uint64_t size = smaller(draft->to - draft->from, COPY_PAGE - draft->from % COPY_PAGE);
    barrier_var(size);
    if (!to || size > COPY_PAGE)
        return 1;
    read_user(to, (uint32_t)size, draft->from, 0);
    draft->from += size;
    draft->words += size / 8;
    return 0;
}

/* Gives the number of words. */
SUBPROGRAM uint32_t copy_stack(uint64_t from, uint64_t size)
{
    struct draft *draft = own_draft();
    if (!draft)
        return 0;
    const uint32_t before = draft->words;
    draft->from = from;
    draft->to = smaller(from + size, draft->top);
    repeat(CB_LONG_COPY_BYTES / COPY_PAGE + 1, copy_step, NULL);
    return draft->words - before;
}

/* Appends the two words at `address`, if they look like a frame record that lies above `floor`. */
SUBPROGRAM int add_record(uint64_t address, uint64_t floor)
{
    struct draft *draft = own_draft();
    uint64_t *record = draft ? word_at(draft, draft->words) : NULL;
    if (!draft || !record || address < floor || address >= draft->top || address % 8 ||
        read_user(record, 16, address, 0) || !may_be_address(draft, record[1]))
        return 0;
    const uint64_t sp = draft->sample.registers[CB_REGISTER_SP];
    if (record[1] - sp < draft->top - sp && draft->top - sp < USUAL_STACK_BYTES)
        return 0;
    if (!draft->sample.record_words)
        draft->sample.first_record = address;
    draft->sample.record_words += 2;
    draft->words += 2;
    draft->from = address + 16;
    draft->to = record[0];
    return 1;
}

/* Code with no frame pointer, such as libc, may have pushed its caller's to use the register. */
static long seed_step(uint32_t step, void *unused)
{
    (void)unused;
    struct draft *draft = own_draft();
    const uint64_t *word = draft ? word_at(draft, draft->sample.kernel_words + step) : NULL;
    return !draft || !word || step >= draft->sample.head_words ||
           add_record(*word, draft->sample.registers[CB_REGISTER_SP] + 8ULL * step + 8) != 0;
}

static long chain_step(uint32_t step, void *unused)
{
    (void)step;
    (void)unused;
    const struct draft *draft = own_draft();
    return !draft || !add_record(draft->to, draft->from);
}

INLINE void begin_sample(struct draft *draft, struct task_struct *task, long kernel_bytes)
{
    __builtin_memset(&draft->sample, 0, sizeof draft->sample);
    draft->sample.ktime_ns = bpf_ktime_get_ns();
    draft->sample.kernel_words = draft->words = kernel_bytes > 0 ? (uint32_t)kernel_bytes / 8 : 0;
    /* In an exec the registers are the old program's, and the memory perhaps the new one's. */
    if (task->mm && !(task->flags & PF_KTHREAD) && !BPF_CORE_READ_BITFIELD(task, in_execve))
        bpf_probe_read_kernel(draft->sample.registers, sizeof draft->sample.registers,
                              (const void *)bpf_task_pt_regs(task));
}

SUBPROGRAM int read_user_stack(void)
{
    struct draft *draft = own_draft();
    if (!draft || !draft->sample.registers[CB_REGISTER_PC])
        return 0;
    struct cb_sample *sample = &draft->sample;
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct mm_struct___sampling *mm = (const void *)task->mm;
    const uint64_t sp = sample->registers[CB_REGISTER_SP] & ~7ULL;
    /* The C libraries put a thread's own data just above its stack. */
    const uint64_t own_data = CB_THREAD_POINTER((const struct task_struct___sampling *)task);
    const uint64_t first_stack = mm->start_stack;
    draft->top = (sp + smaller(smaller(own_data - sp - 1, first_stack - sp), ~sp - 8) + 8) & ~7ULL;
    /* If ld.so was run as the program, the true one may lie anywhere. */
    const uint64_t code = mm->start_code;
    draft->lowest_code =
        code - mm->mmap_base + FOUR_GB < 2 * FOUR_GB ? LOWEST_MAPPING : smaller(code, FOUR_GB);

    sample->head_words = copy_stack(sp, head_bytes);
    if (!add_record(sample->registers[CB_REGISTER_FP], sp))
        repeat(CB_SHORT_COPY_BYTES / 8, seed_step, NULL);
    if (sample->record_words) {
        repeat(CB_FRAME_RECORDS - 1, chain_step, NULL);
        sample->tail_words = copy_stack(draft->from, CB_SHORT_COPY_BYTES);
    }
    return 0;
}

/* ---- Counting ---- */

INLINE void mix(struct cb_sample *sample, uint64_t word)
{
    const uint64_t product = (sample->key + word + 1) * HASH_MULTIPLIER;
    sample->key = product ^ product >> 29;
}

/* Unwinding depends on addresses alone, so stacks that differ in other locals count as one. */
static long hash_step(uint32_t step, void *unused)
{
    (void)unused;
    struct draft *draft = own_draft();
    const uint64_t *word = draft ? word_at(draft, step) : NULL;
    if (!draft || !word)
        return 1;
    mix(&draft->sample,
        step < draft->sample.kernel_words || may_be_address(draft, *word) ? *word : 0);
    return 0;
}

SUBPROGRAM int find_key(uint32_t process_index)
{
    struct draft *draft = own_draft();
    const struct cb_process *process = process_at(process_index);
    if (!draft || !process)
        return 0;
    struct cb_sample *sample = &draft->sample;
    mix(sample, (uint64_t)process->code_epoch << 32 | sample->node);
    mix(sample, sample->registers[CB_REGISTER_PC]);
    mix(sample, sample->registers[CB_REGISTER_LINK]);
    mix(sample, sample->registers[CB_REGISTER_SP]);
    mix(sample, sample->first_record);
    /* It may be any number in code that has no frame pointer. */
    const uint64_t fp = sample->registers[CB_REGISTER_FP];
    mix(sample, fp >= sample->registers[CB_REGISTER_SP] && fp < draft->top ? fp : 0);
    repeat(draft->words, hash_step, NULL);
    return 0;
}

INLINE bool send_sample(struct draft *draft)
{
    uint64_t words = draft->words;
    barrier_var(words);
    const bool filling = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >
                         bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) / 8;
    if (words > CB_SAMPLE_WORDS)
        return false;
    barrier_var(words);
    return bpf_ringbuf_output(&samples, &draft->sample, sizeof draft->sample + 8 * words,
                              filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

/* Counts the draft. Gives whether that worked. The caller holds the thread's lock. */
SUBPROGRAM int count_sample(uint32_t thread_index, uint32_t node)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct draft *draft = own_draft();
    if (!thread || !draft)
        return 0;
    struct cb_sample *sample = &draft->sample;
    sample->thread = thread_index;
    sample->node = node;
    read_user_stack();
    find_key(thread->process);

    /* Waits have the odd slots, so one keeps its slot until the next wait has added its time. */
    const uint32_t place =
        thread_index * CB_SLOTS_PER_THREAD + (uint32_t)sample->key % CB_SLOTS_PER_THREAD;
    const uint32_t index = ((place % CB_SAMPLE_SLOTS & ~1U) | sample->off_cpu) + 1;
    struct cb_sample_slot *slot = slot_at(index);
    if (!slot)
        return 0;
    if (slot->thread == thread_index && slot->key == sample->key && !sample->last_wait_ns) {
        sample->slot = index;
        slot->count++;
        slot->weight += sample->weight;
        return 1;
    }

    const uint64_t owner = __sync_val_compare_and_swap(&slot->thread, 0, thread_index);
    if (!owner || owner == thread_index) {
        sample->slot = index;
        sample->evicted_count = slot->count;
        sample->evicted_weight = slot->weight;
    }
    if (!send_sample(draft)) {
        if (!owner)
            slot->thread = 0;
        const struct cb_process *process = process_at(thread->process);
        __sync_fetch_and_add(&control.members[process->member].lost_samples, 1);
        return 0;
    }
    thread->samples_sent++;
    if (sample->slot) {
        slot->key = sample->key;
        slot->count = slot->weight = 0;
    }
    return 1;
}

/* ---- The programs ---- */

/* Code is faulted in before it first runs, and it may lie where other code lay before. */
INLINE void note_fault(struct cb_thread *thread, const struct bpf_perf_event_data *fault)
{
    struct cb_process *process = head_bytes ? process_at(thread->process) : NULL;
    thread->fault_site = PT_REGS_IP(&fault->regs);
    if (process && fault->addr - thread->fault_site < LONGEST_INSTRUCTION)
        __sync_fetch_and_add(&process->code_epoch, 1);
}

/* Not inline: its frame and a drain's together would pass the 512 bytes that a program has. */
static __noinline int take_sample(struct bpf_perf_event_data *event, uint32_t thread, uint32_t node)
{
    struct draft *draft = own_draft();
    if (!draft)
        return 0;
    begin_sample(draft, bpf_get_current_task_btf(),
                 bpf_get_stack(event, draft->word, 8 * CB_KERNEL_FRAMES, 0));
    draft->sample.weight = event->sample_period;
    return count_sample(thread, node);
}

SEC("?perf_event")
int on_sample(struct bpf_perf_event_data *event)
{
    struct cb_thread *thread = current_thread();
    if (thread &&
        (bpf_get_attach_cookie(event) & CB_COOKIE_OF_FAULT || !is_sample_of_trap(thread, event)))
        CHARGE(thread, node, take_sample(event, thread->index, sampled_node(thread->index, index)));
    return 0;
}

/* Runs after on_switch, which has drained the thread. A wait's length is known only afterwards. */
SEC("?tp_btf/sched_switch")
int BPF_PROG(on_wait)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct cb_thread *thread = find_thread(tid_of(task));
    struct draft *draft = own_draft();
    if (!thread || !draft || thread->sched_state != CB_ASLEEP || our_time_ns() > control.stop_ns)
        return 0;
    thread->wait_unseen = 1;
    if (!try_lock(thread))
        return 0;
    struct cb_sample_slot *last = slot_at(thread->wait_slot);
    if (thread->wait_slot && last) {
        last->weight += thread->wait_ns;
        thread->wait_ns = 0;
    }
    begin_sample(draft, task, bpf_get_stack(ctx, draft->word, 8 * CB_KERNEL_FRAMES, 0));
    draft->sample.off_cpu = 1;
    draft->sample.last_wait_ns = thread->wait_ns;
    if (count_sample(thread->index, charged(thread))) {
        thread->wait_slot = draft->sample.slot;
        thread->wait_ns = thread->wait_unseen = 0;
    }
    publish(&thread->lock, 0);
    return 0;
}

/* Run once, for the threads that have not run since we came. The loader reads their user stacks. */
SEC("?iter/task")
int on_sleeper(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct draft *draft = draft_at(0);
    const struct cb_thread *thread = task ? find_thread(tid_of(task)) : NULL;
    if (!task || !thread || !draft || thread->sched_state != CB_UNSEEN)
        return 0;
    begin_sample(draft, task, bpf_get_task_stack(task, draft->word, 8 * CB_KERNEL_FRAMES, 0));
    draft->sample.off_cpu = 1;
    draft->sample.thread = thread->index;
    draft->sample.node = thread->slice ? thread->slice : thread->top;
    bpf_seq_write(context->meta->seq, &draft->sample,
                  sizeof draft->sample + 8UL * CB_KERNEL_FRAMES);
    return 0;
}

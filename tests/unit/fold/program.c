#include "tests/unit/fold/program.h"

Program *program_new(void)
{
    Program *program = g_new0(Program, 1);
    program->record.head.self = (uint64_t)&program->record;
    program->record.head.mask = UINT64_MAX;
    model_init(&program->model);
    return program;
}

void program_free(Program *program)
{
    model_clear(&program->model);
    g_free(program);
}

uint32_t program_depth(const Program *program)
{
    return program->record.head.position & CALI_ABI_DEPTH_MASK;
}

static void expose(const Program *program)
{
    host.readable = &program->record;
    host.readable_size = sizeof program->record;
}

void program_attach(Program *program)
{
    const uint32_t index = new_thread(new_process(1), 1, program->now_ns);
    assert_int_not_equal(index, 0);
    program->thread = thread_at(index);
    program->thread->sched_state = CB_ON_CPU;
    program->cpu_ns = 0;
    expose(program);
    start_following(program->thread, &program->record.head, program->now_ns);
    model_find_stack(&program->model, program->record.stack, program_depth(program));
}

/* ---- The ring ---- */

uint64_t stamp_of(uint64_t ns)
{
    return CONTROL.counter_base + ns * TICKS_A_NS;
}

void program_put(Program *program, uint64_t stamp, uint64_t word)
{
    program->record.ring[program->record.head.written++ % CALI_ABI_RING_SIZE] =
        (struct cali_abi_mark){stamp, word};
}

int program_drain(Program *program)
{
    struct cali_abi_head head;
    expose(program);
    collect_off_cpu_time(program->thread, program->run_delay_ns);
    return read_head(&head, program->thread->record, 0) &&
           drain_to(program->thread, &head, program->now_ns, program->paused);
}

static void send(Program *program, uint64_t word, uint64_t operand)
{
    if (operand)
        program_put(program, operand, CALI_ABI_OP_VALUE);
    program_put(program, stamp_of(program->now_ns), word);
    /* Without a counter every mark traps. With one, go as near to a full ring as is allowed. */
    if (!CONTROL.ns_per_tick ||
        program->record.head.written - program->thread->read >= CALI_ABI_RING_SIZE - 1)
        assert_true(program_drain(program));
}

/* ---- Time ---- */

/* Tells the model of the time since the last mark. */
static void settle(Program *program, uint64_t cost_ns)
{
    struct model *model = &program->model;
    if (program->paused) {
        model->overhead_ns += program->cpu_ns + program->runqueue_ns;
        model_spend(model, 0, program->blocked_ns, 0);
    } else {
        cost_ns = MIN(cost_ns, program->cpu_ns);
        model->overhead_ns += cost_ns;
        model_spend(model, program->cpu_ns - cost_ns, program->blocked_ns, program->runqueue_ns);
    }
    program->cpu_ns = program->blocked_ns = program->runqueue_ns = 0;
    program->paused = FALSE;
}

void program_run(Program *program, uint64_t ns)
{
    program->now_ns += ns;
    program->cpu_ns += ns;
}

static void leave_cpu(Program *program, enum cb_sched_state where, uint64_t blocked_ns,
                      uint64_t runqueue_ns)
{
    assert_true(program_drain(program));
    program->thread->off_since_ns = program->now_ns;
    program->thread->sched_state = where;
    program->now_ns += blocked_ns + runqueue_ns;
    program->blocked_ns += blocked_ns;
    program->runqueue_ns += runqueue_ns;
    program->run_delay_ns += runqueue_ns;
    back_on_cpu(program->thread, program->now_ns);
}

void program_sleep(Program *program, uint64_t ns, uint64_t woken_ns)
{
    leave_cpu(program, CB_ASLEEP, ns, woken_ns);
}

void program_be_preempted(Program *program, uint64_t ns)
{
    leave_cpu(program, CB_PREEMPTED, 0, ns);
}

void program_event(Program *program, uint64_t ns)
{
    assert_true(program_drain(program));
    if (!program->thread->paused)
        program->thread->pending_overhead_ns += ns;
    program->now_ns += ns;
    program->model.overhead_ns += ns;
}

void program_pause(Program *program)
{
    if (CONTROL.ns_per_tick) {
        settle(program, 0);
        program->paused = TRUE;
    }
    send(program, CALI_ABI_OP_PAUSE, 0);
    assert_true(program_drain(program));
}

void program_resume(Program *program)
{
    if (CONTROL.ns_per_tick)
        settle(program, 0);
    send(program, CALI_ABI_OP_RESUME, 0);
}

void program_finish(Program *program)
{
    assert_true(program_drain(program));
    account_time(program->thread->index, program->now_ns, 0);
    settle(program, 0);
}

/* ---- Marks ---- */

void program_push(Program *program, uint64_t name)
{
    program->record.stack[program_depth(program)].name = name;
    program->record.head.position++;
}

void program_pop(Program *program)
{
    program->record.head.position--;
}

void program_begin(Program *program, uint64_t name, int64_t iteration)
{
    const uint32_t level = program_depth(program);
    program_push(program, name);
    settle(program, CONTROL.mark_cost_ns);
    model_begin(&program->model, level, name, iteration);
    send(program, CALI_ABI_WORD(CALI_ABI_OP_BEGIN, level, name), (uint64_t)iteration);
}

void program_end(Program *program, uint32_t levels)
{
    program->record.head.position -= levels;
    const uint32_t level = program_depth(program);
    settle(program, CONTROL.mark_cost_ns);
    model_end(&program->model, level);
    send(program, CALI_ABI_WORD(CALI_ABI_OP_END, level, program->record.stack[level].name), 0);
}

void program_mismatch(Program *program, uint64_t ended, uint64_t open)
{
    program->model.mismatched_ends++;
    send(program, CALI_ABI_WORD(CALI_ABI_OP_MISMATCH, 0, ended), open);
}

void program_too_deep(Program *program)
{
    program->model.lost[CB_LOST_DEPTH]++;
    send(program, CALI_ABI_WORD(CALI_ABI_OP_LOST, CALI_ABI_TOO_DEEP, 0), 0);
}

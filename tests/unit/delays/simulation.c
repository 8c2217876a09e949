#include "tests/unit/delays/simulation.h"

#include "loader/tables/mpi_nodes.h"
#include "tests/unit/fold/program.h"
#include "tools/cali/decode.h"
#include "tools/cali/encode.h"

#define thread_at record_at /* the library and the fold each have one */
#include "loader/base/memory.h"
#include "usdt/adapters/mpi/calls.h"
#undef thread_at

#include <math.h>

#define POOL_SIZE 20000
#define MESSAGE_BYTES 800
#define CALL_NS 300

typedef enum {
    WORK,
    SEND,
    ISEND,
    RECEIVE,
    WAITALL,
    ALLREDUCE
} Op;

static const char *const functions[] = {NULL,       "MPI_Send",    "MPI_Isend",
                                        "MPI_Recv", "MPI_Waitall", "MPI_Allreduce"};

typedef struct {
    Op op;
    const char *region;
    CbState state;
    int peer; /* or the site */
    double ns, gap_ns;
    gboolean is_fruitless;
} Step;

typedef struct {
    int from;
    double arrival_ns;
} Message;

typedef struct {
    GArray *steps, *inbox;
    guint at;
    gboolean is_left_out;
    double now_ns;
} Rank;

struct Simulation {
    int n_ranks;
    double noise, wait_ns;
    uint64_t most_nodes;
    GRand *rand;
    Rank *ranks;
    CbReport *report;
    GPtrArray *profiles;
};

Simulation *simulation_new(int n_ranks, double noise, guint32 seed)
{
    const Simulation job = {n_ranks,
                            noise,
                            .rand = g_rand_new_with_seed(seed),
                            .ranks = g_new0(Rank, n_ranks),
                            .report = cb_report_new(CB_BY_NOTHING, FALSE, FALSE),
                            .profiles =
                                g_ptr_array_new_with_free_func((GDestroyNotify)cb_profile_free)};
    for (int rank = 0; rank < n_ranks; rank++) {
        job.ranks[rank].steps = g_array_new(FALSE, FALSE, sizeof(Step));
        job.ranks[rank].inbox = g_array_new(FALSE, FALSE, sizeof(Message));
    }
    Simulation *made = cb_memdup(&job, sizeof job);
    for (int rank = 0; rank < n_ranks; rank++)
        allreduce(made, rank, -1); /* for MPI_Init */
    return made;
}

void simulation_free(Simulation *job)
{
    for (int rank = 0; rank < job->n_ranks; rank++) {
        g_array_unref(job->ranks[rank].steps);
        g_array_unref(job->ranks[rank].inbox);
    }
    cb_report_free(job->report);
    g_ptr_array_unref(job->profiles);
    g_rand_free(job->rand);
    g_free(job->ranks);
    g_free(job);
}

/* ---- Listing the steps ---- */

static void add_call(Simulation *job, int rank, Op op, int peer)
{
    g_array_append_vals(job->ranks[rank].steps, (&(Step){op, .peer = peer}), 1);
}

void spend(Simulation *job, int rank, const char *region, double ns, CbState state)
{
    ns *= 1 + job->noise * g_rand_double_range(job->rand, -1, 1);
    g_array_append_vals(job->ranks[rank].steps, (&(Step){WORK, region, state, .ns = ns}), 1);
}

void work(Simulation *job, int rank, const char *region, double ns)
{
    spend(job, rank, region, ns, CB_ON_A_CPU);
}

void send_to(Simulation *job, int rank, int to)
{
    add_call(job, rank, SEND, to);
}

void receive(Simulation *job, int rank, int from)
{
    add_call(job, rank, RECEIVE, from);
}

void poll_for(Simulation *job, int rank, int from, double gap_ns, CbState state)
{
    const Step step = {RECEIVE, "poll", state, from, .gap_ns = gap_ns};
    g_array_append_val(job->ranks[rank].steps, step);
}

static int neighbour(const Simulation *job, int rank, int side)
{
    return (rank + (side ? 1 : job->n_ranks - 1)) % job->n_ranks;
}

void exchange(Simulation *job, int rank, double overlap_ns)
{
    for (int side = 0; side < 2; side++)
        add_call(job, rank, ISEND, neighbour(job, rank, side));
    work(job, rank, "interior", overlap_ns);
    add_call(job, rank, WAITALL, -1);
}

void allreduce(Simulation *job, int rank, int site)
{
    add_call(job, rank, ALLREDUCE, site);
}

/* ---- Giving each call its time ---- */

static Step *step_of_rank(const Rank *rank)
{
    return rank->at < rank->steps->len ? &g_array_index(rank->steps, Step, rank->at) : NULL;
}

static void finish_step(Simulation *job, Rank *rank, double ready_ns)
{
    Step *step = step_of_rank(rank);
    job->wait_ns += MAX(ready_ns - rank->now_ns, 0);
    if (step->op != WORK)
        step->ns = MAX(ready_ns - rank->now_ns, 0) + CALL_NS;
    rank->now_ns += step->ns;
    rank->at++;
}

/* The earliest from that rank; or -1. */
static int find_message(const Rank *rank, int from, int except)
{
    const Message *inbox = (const Message *)rank->inbox->data;
    int found = -1;
    for (int i = 0; i < (int)rank->inbox->len; i++)
        if ((from == ANY_SOURCE || inbox[i].from == from) && i != except &&
            (found < 0 || inbox[i].arrival_ns < inbox[found].arrival_ns))
            found = i;
    return found;
}

/* When the rank's next step can end; INFINITY if it waits for one that has yet to be played. */
static double ready_ns(const Simulation *job, int number, int *messages)
{
    const Rank *rank = &job->ranks[number];
    const Step *step = step_of_rank(rank);
    double ns = rank->now_ns;
    messages[0] = messages[1] = -1;
    if (!step || step->op == ALLREDUCE)
        return INFINITY;
    for (int i = 0; i < (step->op == WAITALL ? 2 : step->op == RECEIVE); i++) {
        const int from = step->op == WAITALL ? neighbour(job, number, i) : step->peer;
        if ((messages[i] = find_message(rank, from, messages[0])) < 0)
            return INFINITY;
        ns = MAX(ns, g_array_index(rank->inbox, Message, messages[i]).arrival_ns);
    }
    return ns;
}

/* Plays the earliest step that can be. */
static gboolean play_one(Simulation *job)
{
    int first = -1, messages[2];
    double first_ns = INFINITY;
    for (int number = 0; number < job->n_ranks; number++) {
        const double ns = ready_ns(job, number, messages);
        first = ns < first_ns ? number : first;
        first_ns = MIN(first_ns, ns);
    }
    if (first < 0)
        return FALSE;
    Rank *rank = &job->ranks[first];
    Step *step = step_of_rank(rank);
    ready_ns(job, first, messages);
    if (step->op == RECEIVE)
        step->peer = g_array_index(rank->inbox, Message, messages[0]).from;
    if (messages[0] >= 0)
        g_array_remove_index(rank->inbox, MAX(messages[0], messages[1]));
    if (messages[1] >= 0)
        g_array_remove_index(rank->inbox, MIN(messages[0], messages[1]));
    if (step->op == SEND || step->op == ISEND)
        g_array_append_vals(job->ranks[step->peer].inbox,
                            (&(Message){first, rank->now_ns + LATENCY_NS}), 1);
    finish_step(job, rank, first_ns);
    return TRUE;
}

static void play(Simulation *job)
{
    for (;;) {
        while (play_one(job))
            ;
        if (!step_of_rank(&job->ranks[0]))
            return;
        double last_ns = 0;
        for (const Rank *rank = job->ranks; rank < job->ranks + job->n_ranks; rank++) {
            assert_int_equal(step_of_rank(rank)->op, ALLREDUCE);
            last_ns = MAX(last_ns, rank->now_ns);
        }
        for (Rank *rank = job->ranks; rank < job->ranks + job->n_ranks; rank++)
            finish_step(job, rank, last_ns);
    }
}

/* ---- Recording a rank ---- */

int cali_mpi_world_rank(struct group *group G_GNUC_UNUSED, int rank)
{
    return rank;
}

static void mark_work(Program *program, const Step *step)
{
    const uint64_t name = step->region ? cali_usdt_begin(NULL, CALI_ABI_REGION, step->region) : 0;
    if (name) {
        cali_usdt_pop(name);
        program_begin(program, name, 0);
    }
    if (step->state == CB_BLOCKED)
        program_sleep(program, (uint64_t)step->ns, 0);
    else if (step->state == CB_IN_RUNQUEUE)
        program_be_preempted(program, (uint64_t)step->ns);
    else
        program_run(program, (uint64_t)step->ns);
    if (name)
        program_end(program, 1);
}

static void mark_call(Program *program, struct thread *scratch, const Step *step, int n_ranks)
{
    const uint64_t name = cali_mpi_name(step->gap_ns > 0 ? "MPI_Test" : functions[step->op]);
    const gboolean sends = step->op == SEND || step->op == ISEND;
    const uint64_t received = step->op == WAITALL ? 2 : step->op == RECEIVE && !step->is_fruitless;
    const struct traffic traffic = {.kind = step->is_fruitless      ? CALL_FRUITLESS
                                            : step->op == ISEND     ? CALL_LOCAL
                                            : step->op == ALLREDUCE ? CALL_COLLECTIVE
                                                                    : CALL_POINT_TO_POINT,
                                    .bytes_sent = sends ? MESSAGE_BYTES : 0,
                                    .bytes_received = received * MESSAGE_BYTES,
                                    .messages_sent = sends,
                                    .messages_received = received,
                                    .ranks = n_ranks,
                                    .peer = step->peer};
    program_begin(program, name, 0);
    note_call_began(stamp_of(program->now_ns));
    program_run(program, (uint64_t)step->ns);
    cali_mpi_times.ended = stamp_of(program->now_ns);
    cali_mpi_times.return_address = GINT_TO_POINTER(step->op == ALLREDUCE ? step->peer : 0);
    scratch->abi.head.written = 0;
    cali_mpi_put_entries(scratch, name, &traffic, (uint64_t)step->ns * TICKS_A_NS);
    for (uint64_t i = 0; i < scratch->abi.head.written; i++)
        program_put(program, scratch->abi.ring[i].stamp, scratch->abi.ring[i].word);
    program_end(program, 1);
    if (program->record.head.written - program->thread->read > CALI_ABI_RING_SIZE / 2)
        assert_true(program_drain(program));
}

typedef struct {
    CbProfile *profile;
    const CbThread *thread;
} Rows;

static CbMetrics *find_row(uint32_t index, const CbPath **path, void *data)
{
    const Rows *rows = data;
    const struct name *name = node_at(index)->parent ? name_at(node_at(index)->name) : NULL;
    *path = !name ? NULL
            : name->abi.kind == CALI_ABI_NESTED
                ? cb_profile_attribute_path(rows->profile, NULL, "mpi.function", name->text)
            : g_str_equal(name->text, "omp barrier")
                ? cb_profile_attribute_path(rows->profile, NULL, "omp.sync", name->text)
                : cb_profile_path(rows->profile, NULL, CB_KIND_REGION, name->text);
    return cb_profile_row(rows->profile, rows->thread, *path);
}

static CbProfile *read_rows(const struct cb_thread *thread, int rank)
{
    Rows rows = {.profile = cb_profile_new()};
    const CbProcess *process = cb_profile_add_process(
        rows.profile, &(CbProcess){.pid = 1, .merged = 1, .has_rank = TRUE, .rank = rank});
    rows.thread = cb_profile_add_thread(rows.profile, &(CbThread){process, .tid = 1, .merged = 1});
    g_autoptr(GArray) indices = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t at = thread->nodes; at; at = node_at(at)->next) {
        const CbPath *path;
        if (cb_node_is_of_mpi(node_at(at)))
            g_array_append_val(indices, at);
        else
            cb_metrics_merge(
                find_row(at, &path, &rows),
                &(CbMetrics){.self_ns = node_at(at)->self_ns, .measured = CB_OS_METRICS});
    }
    cb_mpi_nodes_read(&(CbTables){.nodes = node_at(0)}, indices, find_row, &rows);
    return rows.profile;
}

static void record_rank(Simulation *job, int number)
{
    const GArray *steps = job->ranks[number].steps;
    g_autoptr(Program) program = program_new();
    g_autofree struct thread *scratch = g_new0(struct thread, 1);
    host_start(POOL_SIZE, POOL_SIZE, 1);
    /* No two ranks' clocks agree, nor run at quite the same rate. */
    program->now_ns = g_rand_int(job->rand);
    const double rate = g_rand_double_range(job->rand, 0.9999, 1.0001);
    program_attach(program);
    cali_mpi_times = (struct call_times){0};
    for (guint i = 0; i < steps->len; i++) {
        Step step = g_array_index(steps, Step, i);
        step.ns *= rate;
        for (; step.gap_ns > 0 && step.ns > step.gap_ns + 2 * CALL_NS;
             step.ns -= step.gap_ns + CALL_NS) {
            mark_call(program, scratch,
                      &(Step){RECEIVE, .ns = CALL_NS, .gap_ns = step.gap_ns, .is_fruitless = TRUE},
                      job->n_ranks);
            mark_work(program, &(Step){WORK, step.region, step.state, .ns = step.gap_ns});
        }
        if (step.gap_ns > 0) {
            mark_work(program,
                      &(Step){WORK, step.region, step.state, .ns = step.ns - CALL_NS / 2.0});
            step.ns = CALL_NS / 2.0;
        }
        if (step.op == WORK)
            mark_work(program, &step);
        else
            mark_call(program, scratch, &step, job->n_ranks);
    }
    program_finish(program);
    job->most_nodes = MAX(job->most_nodes, CONTROL.pools[CB_POOL_NODES].taken);

    g_autoptr(CbProfile) profile = read_rows(program->thread, number);
    g_autoptr(CbStore) store = cb_store_new();
    CbDecoder *decoder = cb_decoder_new(store);
    cb_profile_encode(profile, store, cb_decoder_add, decoder);
    CbProfile *read = cb_decoder_finish(decoder, NULL);
    assert_non_null(read);
    cb_report_add(job->report, read, "rank");
    g_ptr_array_add(job->profiles, read);
}

const CbReport *simulate(Simulation *job)
{
    play(job);
    for (int rank = 0; rank < job->n_ranks; rank++)
        if (!job->ranks[rank].is_left_out)
            record_rank(job, rank);
    return job->report;
}

const CbProfile *simulated_profile(const Simulation *job, int rank)
{
    return job->profiles->pdata[rank];
}

void leave_out(Simulation *job, int rank)
{
    job->ranks[rank].is_left_out = TRUE;
}

double true_wait_ns(const Simulation *job)
{
    return job->wait_ns;
}

uint64_t most_nodes(const Simulation *job)
{
    return job->most_nodes;
}

#include "loader/tables/readings.h"

#include <cali-bpf/abi.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

enum {
    TEXT = CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_SKIP_EVENTS,
    NUMBER = TEXT | CB_PROPERTY_AS_VALUE,
    SUM = CB_PROPERTY_AS_VALUE | CB_PROPERTY_AGGREGATABLE,
};

#define UNKNOWN "UNKNOWN"

void cb_readings_clear(CbTraceReadings *readings)
{
    while (readings->stacks.length > 0)
        g_free(g_queue_pop_head(&readings->stacks));
}

/* NULL if the trace leaves it out. */
static const CbTraceAttribute *attribute_of(const CbTraceReadings *readings, const char *name,
                                            CbType type, uint32_t properties)
{
    static const CbMetadata of_code = {"class.symboladdress", CB_TYPE_BOOL, TEXT, {.u = 1}};
    const gboolean is_code = type == CB_TYPE_ADDR && !g_str_equal(name, "alloc.address");
    return readings->sink->declared(readings->trace,
                                    &(CbDeclaration){name, type, properties, is_code, &of_code});
}

static void pass(const CbTraceReadings *readings, CbTraceEvent event)
{
    event.offset_ns = readings->offset_ns;
    event.clock_ns = readings->clock_ns;
    if (event.attribute || event.action == CB_TRACE_SNAPSHOT || event.action == CB_TRACE_SAMPLE)
        readings->sink->add(readings->thread, &event);
}

static void pass_number(const CbTraceReadings *readings, const char *name, CbType type,
                        uint32_t properties, uint64_t number)
{
    pass(readings, (CbTraceEvent){.action = CB_TRACE_READING,
                                  .attribute = attribute_of(readings, name, type, properties),
                                  .value.u = number});
}

/* ---- Stacks ---- */

typedef enum {
    FUNCTION,
    LOCATION,
    FILE_NAME,
    LINE,
    MODULE,
    N_LOOKUPS
} Lookup;

static CbValue look_up(const CbTracedCall *call, Lookup lookup, GString *scratch)
{
    const char *file = call->file ? call->file : UNKNOWN;
    if (lookup == LOCATION)
        g_string_printf(scratch, "%s:%" PRIu32, file, call->line);
    if (lookup == LINE)
        return (CbValue){.u = call->line};
    const char *text = lookup == FUNCTION    ? call->function
                       : lookup == LOCATION  ? scratch->str
                       : lookup == FILE_NAME ? file
                                             : call->module;
    return (CbValue){.s = text ? text : UNKNOWN};
}

/* N_LOOKUPS is the address itself. */
static void pass_calls(const CbTraceReadings *readings, const char *name, Lookup lookup,
                       const CbTracedCall *calls, guint n)
{
    const CbType type = lookup == N_LOOKUPS ? CB_TYPE_ADDR
                        : lookup == LINE    ? CB_TYPE_UINT
                                            : CB_TYPE_STRING;
    CbTraceEvent event = {.action = CB_TRACE_READING,
                          .attribute = attribute_of(readings, name, type, TEXT)};
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (; event.attribute && event.level < n; event.level++) {
        const CbTracedCall *call = &calls[n - 1 - event.level];
        event.value =
            lookup == N_LOOKUPS ? (CbValue){.u = call->address} : look_up(call, lookup, scratch);
        pass(readings, event);
    }
}

static void pass_symbols(const CbTraceReadings *readings, const char *of, const CbTracedCall *calls,
                         guint n)
{
    static const char *const prefixes[N_LOOKUPS] = {"source.function#", "sourceloc#",
                                                    "source.file#", "source.line#", "module#"};
    for (Lookup lookup = 0; lookup < N_LOOKUPS; lookup++) {
        g_autofree char *name = g_strconcat(prefixes[lookup], of, NULL);
        pass_calls(readings, name, lookup, calls, n);
    }
}

static void pass_stack(const CbTraceReadings *readings, const CbTracedCall *calls, guint n)
{
    if (readings->wanted & CB_READS_STACKS) {
        pass_calls(readings, "callpath.address", N_LOOKUPS, calls, n);
        pass_calls(readings, "callpath.regname", FUNCTION, calls, n);
        pass_symbols(readings, "callpath.address", calls, n);
    }
}

void cb_readings_add_stack(CbTraceReadings *readings, CbTracedStack *stack)
{
    g_queue_push_tail(&readings->stacks, stack);
}

/* The thread's clock has run on from its last event, but no further than to its next. */
static void pass_sample(CbTraceReadings *readings, uint64_t ns, uint64_t until_clock_ns,
                        uint64_t pc, const CbTracedCall *calls, guint n)
{
    ns = MAX(ns, readings->offset_ns);
    readings->clock_ns = MIN(readings->clock_ns + ns - readings->offset_ns, until_clock_ns);
    readings->offset_ns = ns;
    pass_number(readings, "cali.sampler.pc", CB_TYPE_ADDR, NUMBER, pc);
    pass_symbols(readings, "cali.sampler.pc", calls, MIN(n, 1));
    pass_stack(readings, calls, n);
    pass(readings, (CbTraceEvent){.action = CB_TRACE_SAMPLE});
}

static void pass_samples(CbTraceReadings *readings, uint64_t until_ns, uint64_t until_clock_ns)
{
    for (CbTracedStack *stack;
         (stack = g_queue_peek_head(&readings->stacks)) && stack->ns <= until_ns;) {
        if (stack->pc)
            pass_sample(readings, stack->ns, until_clock_ns, stack->pc, stack->calls, stack->n);
        g_free(g_queue_pop_head(&readings->stacks));
    }
}

/* Caliper's timer also fires while a thread waits; ours interrupts no wait. So that samples still
 * go by the wall clock, those that were due then are spread over the time between the two marks. */
static void pass_waits(CbTraceReadings *readings, const CbTraceEvent *event)
{
    static const CbTracedCall off_cpu = {.function = "[off CPU]", .module = "[off CPU]"};
    const uint64_t from_ns = MIN(readings->offset_ns, event->offset_ns);
    const uint64_t span_ns = event->offset_ns - from_ns;
    readings->unsampled_ns += MIN(readings->values[CB_READING_OFF_CPU], span_ns);
    const uint64_t n = readings->unsampled_ns / readings->period_ns;
    readings->unsampled_ns %= readings->period_ns;
    for (uint64_t i = 0; i < n; i++) {
        const uint64_t ns = from_ns + span_ns / n * i + span_ns / n / 2;
        pass_samples(readings, ns, event->clock_ns);
        pass_sample(readings, ns, event->clock_ns, 0, &off_cpu, 1);
    }
}

void cb_readings_drain(CbTraceReadings *readings)
{
    pass_samples(readings, UINT64_MAX, UINT64_MAX);
}

/* ---- At an event ---- */

void cb_readings_precede(CbTraceReadings *readings, const CbTraceEvent *event)
{
    static const char *const sizes[] = {[CB_READING_VMSIZE] = "memstat.vmsize",
                                        [CB_READING_VMRSS] = "memstat.vmrss",
                                        [CB_READING_VMDATA] = "memstat.data"};
    if (readings->present >> CB_READING_OFF_CPU & 1 && readings->period_ns)
        pass_waits(readings, event);
    pass_samples(readings, event->offset_ns, event->clock_ns);
    readings->offset_ns = event->offset_ns;
    readings->clock_ns = event->clock_ns;
    const uint32_t present = readings->present;
    const uint64_t *values = readings->values;
    readings->present = 0;
    if (present >> CB_READING_CPU & 1) {
        pass_number(readings, "cpuinfo.cpu", CB_TYPE_UINT, NUMBER,
                    (uint32_t)values[CB_READING_CPU]);
        pass_number(readings, "cpuinfo.numa_node", CB_TYPE_UINT, NUMBER,
                    values[CB_READING_CPU] >> 32);
    }
    for (CbTraceReading size = CB_READING_VMSIZE; size <= CB_READING_VMDATA; size++)
        if (present >> size & 1)
            pass_number(readings, sizes[size], CB_TYPE_UINT, CB_PROPERTY_PROCESS_SCOPE | SUM,
                        values[size]);
    /* It was taken after the mark's stamp, and so perhaps after a sample. */
    for (GList *item = readings->stacks.head; present >> CB_READING_STACK & 1 && item;
         item = item->next) {
        const CbTracedStack *stack = item->data;
        if (!stack->pc && stack->ns == values[CB_READING_STACK]) {
            pass_stack(readings, stack->calls, stack->n);
            g_free(item->data);
            g_queue_delete_link(&readings->stacks, item);
            break;
        }
    }
}

/* ---- I/O ---- */

/* The mount point and the type of a device's file system. The caller frees them. Of its mounts, the
 * first of the file system's root is taken. */
static char **find_mount(uint64_t device)
{
    g_autofree char *table = NULL;
    g_autofree char *number = g_strdup_printf("%u:%u", major(device), minor(device));
    g_file_get_contents("/proc/self/mountinfo", &table, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(table && device ? table : "", "\n", -1);
    char **mount = g_strsplit("unknown unknown", " ", 2);
    gboolean is_found = FALSE;
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", 6);
        const char *type = strstr(*line, " - ");
        if (g_strv_length(fields) < 6 || !type || strcmp(fields[2], number) != 0)
            continue;
        const gboolean is_whole = strcmp(fields[3], "/") == 0;
        if (is_whole || !is_found) {
            g_free(mount[0]);
            g_free(mount[1]);
            mount[0] = g_strcompress(fields[4]);
            mount[1] = g_strndup(type + 3, strcspn(type + 3, " "));
        }
        if (is_whole)
            break;
        is_found = TRUE;
    }
    return mount;
}

static char **mount_of(uint64_t device)
{
    static GHashTable *mounts;
    if (!mounts)
        mounts = g_hash_table_new(NULL, NULL);
    char **mount = g_hash_table_lookup(mounts, GSIZE_TO_POINTER(device));
    if (!mount)
        g_hash_table_insert(mounts, GSIZE_TO_POINTER(device), mount = find_mount(device));
    return mount;
}

static void pass_mount(const CbTraceReadings *readings, CbTraceAction action, uint64_t device)
{
    static const char *const names[] = {"io.mount.point", "io.filesystem"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        pass(readings,
             (CbTraceEvent){.action = action,
                            .attribute = attribute_of(readings, names[i], CB_TYPE_STRING, TEXT),
                            .value.s = mount_of(device)[i]});
}

static void pass_io(CbTraceReadings *readings, CbTraceReading what, gboolean is_write,
                    uint64_t operand)
{
    CbTraceEvent event = {
        .action = what == CB_READING_IO_BEGIN ? CB_TRACE_BEGIN : CB_TRACE_END,
        .attribute = attribute_of(readings, "io.region", CB_TYPE_STRING, CB_PROPERTY_THREAD_SCOPE),
        .value.s = is_write ? "write" : "read"};
    if (what == CB_READING_IO_BEGIN) {
        pass_mount(readings, CB_TRACE_SHOW, operand);
    } else if (operand) {
        pass_number(readings, is_write ? "io.bytes.written" : "io.bytes.read", CB_TYPE_UINT,
                    CB_PROPERTY_THREAD_SCOPE | SUM, operand);
        pass(readings, (CbTraceEvent){.action = CB_TRACE_SAMPLE});
    }
    pass(readings, event);
    if (what == CB_READING_IO_END)
        pass_mount(readings, CB_TRACE_LEAVE, 0);
}

/* ---- The heap ---- */

static void pass_trigger(const CbTraceReadings *readings, const char *name, CbType type,
                         uint32_t properties, CbValue value)
{
    pass(readings, (CbTraceEvent){.action = CB_TRACE_TRIGGER,
                                  .attribute = attribute_of(readings, name, type, properties),
                                  .value = value});
}

/* As the calls of cali_datatracker.h would come. */
static void pass_block(const CbTraceReadings *readings, CbTraceReading what, uint64_t allocator,
                       uint64_t operand)
{
    static const char *const labels[] = {"malloc", "calloc", "realloc", "memalign"};
    const uint64_t *values = readings->values;
    if (what == CB_READING_FREE) {
        pass_trigger(readings, "mem.free", CB_TYPE_BOOL, TEXT, (CbValue){.u = 1});
    } else {
        pass_trigger(readings, "mem.alloc", CB_TYPE_STRING, TEXT,
                     (CbValue){.s = labels[allocator % G_N_ELEMENTS(labels)]});
        pass_trigger(readings, "alloc.elem_size", CB_TYPE_UINT, TEXT,
                     (CbValue){.u = values[CB_READING_ELEMENT_BYTES]});
        pass_trigger(readings, "alloc.total_size", CB_TYPE_UINT, NUMBER | SUM,
                     (CbValue){.u = operand});
    }
    pass_trigger(readings, "alloc.address", CB_TYPE_ADDR, NUMBER,
                 (CbValue){.u = what == CB_READING_FREE ? operand : values[CB_READING_BLOCK]});
    pass(readings, (CbTraceEvent){.action = CB_TRACE_SNAPSHOT});
}

void cb_readings_add(CbTraceReadings *readings, uint64_t word, uint64_t operand,
                     const CbTraceEvent *when)
{
    const CbTraceReading what = CALI_ABI_WORD_LEVEL(word);
    if (what < CB_N_READINGS) {
        const gboolean adds = what == CB_READING_OFF_CPU && readings->present >> what & 1;
        readings->values[what] = operand + (adds ? readings->values[what] : 0);
        readings->present |= 1U << what;
    } else if (what <= CB_READING_FREE) {
        readings->present &= 1U << CB_READING_OFF_CPU;
        cb_readings_precede(readings, when);
        if (what <= CB_READING_IO_END)
            pass_io(readings, what, CALI_ABI_WORD_NAME(word) != 0, operand);
        else
            pass_block(readings, what, CALI_ABI_WORD_NAME(word), operand);
    }
}

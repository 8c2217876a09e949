#include "usdt/adiak.h"

#include "usdt/collector.h"
#include "usdt/hash.h"
#include "usdt/modules.h"

#include <caliper/cali.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define MAX_ADIAKS 8 /* copies of it, in different modules */
#define MAX_NESTING 32
#define BUCKETS 1024
#define LOG_BYTES_PER_NAME 8192 /* past these, its changes are held back */
#define PIECE_BYTES (CALI_ABI_MAX_NAME - ADIAK_PIECE_HEAD)

/* ---- Adiak's interface for tools, as of 0.1 to 0.5 ---- */

enum {
    TOOL_VERSION = 1,
    EVERY_CATEGORY = 1,
    CONTROL_CATEGORY = 4 /* no value, but news of a flush or the end */
};

enum datatype_id {
    T_LONG = 1,
    T_ULONG,
    T_INT,
    T_UINT,
    T_DOUBLE,
    T_DATE,
    T_TIMEVAL,
    T_VERSION,
    T_STRING,
    T_CATSTRING,
    T_PATH,
    T_RANGE,
    T_SET,
    T_LIST,
    T_TUPLE,
    T_LONGLONG,
    T_ULONGLONG,
    T_JSON
};

struct datatype {
    int id, numerical, n_elements, n_subtypes;
    struct datatype **subtypes;
    int is_reference; /* to the program's own memory; only where there is adiak_get_subval */
};

union value {
    int64_t wide;
    int narrow;
    double real;
    const char *text;
    const struct timeval *time;
    union value *elements;
};

struct shared_state {
    int versions[2], reports_on_all_ranks, is_reporting_rank;
    void *tools;
};

typedef void value_func(const char *name, int category, const char *subcategory, union value *value,
                        struct datatype *type, void *data);

#define WEAK __attribute__((weak))
WEAK void adiak_register_cb(int version, int category, value_func *take, int all_ranks, void *data);
WEAK void adiak_list_namevals(int version, int category, value_func *take, void *data);
WEAK char *adiak_type_to_string(struct datatype *type, int long_form);
WEAK int adiak_num_subvals(struct datatype *type);
WEAK int adiak_get_subval(struct datatype *type, union value *value, int index,
                          struct datatype **subtype, union value *element);
WEAK extern struct shared_state adiak_public;

struct adiak_functions {
    __typeof__(adiak_register_cb) *register_tool;
    __typeof__(adiak_list_namevals) *list;
    __typeof__(adiak_type_to_string) *type_name;
    __typeof__(adiak_num_subvals) *count; /* these two from 0.4 on */
    __typeof__(adiak_get_subval) *element;
    struct shared_state *state;
};

/* ---- A value as text ---- */

struct text {
    const struct adiak_functions *adiak;
    char *bytes;
    size_t length, room;
    uintptr_t mapped_page;
    bool has_failed, has_references;
};

static __attribute__((format(printf, 2, 3))) void append(struct text *text, const char *format, ...)
{
    while (!text->has_failed) {
        va_list arguments;
        va_start(arguments, format);
        // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it errs on a file built twice
        const int length = vsnprintf(text->bytes ? text->bytes + text->length : NULL,
                                     text->room - text->length, format, arguments);
        va_end(arguments);
        const size_t needed = text->length + (size_t)length;
        text->has_failed = length < 0 || needed > (size_t)ADIAK_MAX_VALUE_MB << 20;
        if (text->has_failed || needed < text->room) {
            text->length = text->has_failed ? 0 : needed;
            return;
        }
        char *larger = realloc(text->bytes, 2 * needed + 64);
        text->has_failed = !larger;
        if (larger) {
            text->bytes = larger;
            text->room = 2 * needed + 64;
        }
    }
}

/* Given NULL for a string or an array, Adiak keeps a pointer that it never set. */
static bool is_readable(struct text *text, const void *address)
{
    const uintptr_t page = (uintptr_t)address & -(uintptr_t)getpagesize();
    if (!page || (page != text->mapped_page &&
                  arch_own_call(SYS_msync, (long)page, 1, MS_ASYNC, 0, 0) == -ENOMEM))
        text->has_failed = true;
    text->mapped_page = page;
    return !text->has_failed;
}

/* Gives ADIAK_TEXT for all but numbers. */
static enum adiak_form to_number(struct text *text, int id, union value *value)
{
    switch (id) {
    case T_INT:
        *value = (union value){.wide = value->narrow};
        return ADIAK_SIGNED;
    case T_UINT:
        *value = (union value){.wide = (unsigned)value->narrow};
        return ADIAK_UNSIGNED;
    case T_LONG:
    case T_LONGLONG:
        return ADIAK_SIGNED;
    case T_ULONG:
    case T_ULONGLONG:
    case T_DATE:
        return ADIAK_UNSIGNED;
    case T_TIMEVAL:
        if (is_readable(text, value->time))
            value->real = (double)value->time->tv_sec + (double)value->time->tv_usec / 1e6;
        return ADIAK_DOUBLE;
    default:
        return id == T_DOUBLE ? ADIAK_DOUBLE : ADIAK_TEXT;
    }
}

static void append_real(struct text *text, double real)
{
    const size_t start = text->length;
    append(text, "%g", real);
    for (size_t i = start; i < text->length; i++)
        if (text->bytes[i] == ',') /* the locale's */
            text->bytes[i] = '.';
}

static void append_value(struct text *text, struct datatype *type, union value value, int depth);

// NOLINTNEXTLINE(misc-no-recursion)
static void append_elements(struct text *text, struct datatype *type, union value value, int depth)
{
    static const char *const punctuation[][3] = {
        {"", "-", ""}, {"[", ",", "]"}, {"{", ",", "}"}, {"(", ",", ")"}};
    const char *const *marks = punctuation[type->id - T_RANGE];
    const struct adiak_functions *adiak = text->adiak;
    const int count = adiak->element ? adiak->count(type) : type->n_elements;
    text->has_failed |= depth == MAX_NESTING;
    append(text, "%s", marks[0]);
    for (int i = 0; i < count && (i ? !text->has_failed : is_readable(text, value.elements)); i++) {
        struct datatype *subtype = type->subtypes[type->id == T_TUPLE ? i : 0];
        union value element = adiak->element ? value : value.elements[i];
        append(text, "%s", i ? marks[1] : "");
        if (adiak->element && adiak->element(type, &value, i, &subtype, &element) != 0)
            text->has_failed = true;
        else
            append_value(text, subtype, element, depth + 1);
    }
    append(text, "%s", marks[2]);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void append_value(struct text *text, struct datatype *type, union value value, int depth)
{
    const enum adiak_form form = to_number(text, type->id, &value);
    const bool is_string = (type->id >= T_VERSION && type->id <= T_PATH) || type->id == T_JSON;
    text->has_references |= form == ADIAK_TEXT && text->adiak->element && type->is_reference;
    if (form == ADIAK_DOUBLE)
        append_real(text, value.real);
    else if (form != ADIAK_TEXT)
        append(text, form == ADIAK_SIGNED ? "%" PRId64 : "%" PRIu64, value.wide);
    else if (type->id >= T_RANGE && type->id <= T_TUPLE)
        append_elements(text, type, value, depth);
    else if (is_string && is_readable(text, value.text))
        append(text, "%s", value.text);
    else
        text->has_failed = true;
}

/* ---- The log ---- */

struct piece {
    struct piece *next; /* of its entry */
    struct cali_abi_name abi;
    char text[];
};

/* What is known of one of Adiak's names. */
struct variable {
    struct variable *next;
    struct piece *held;
    uint64_t hash; /* of its latest entry */
    size_t logged_bytes;
    bool has_references;
    char name[];
};

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP; /* of all below */
static struct variable *variables[BUCKETS];
static const struct piece *newest;
static pid_t holder; /* the process that last held an entry back */
static struct adiak_functions watched[MAX_ADIAKS];
static bool has_references, is_forked;
static bool is_found; /* for reading without the lock */

static void free_entry(struct piece *piece)
{
    for (struct piece *next; piece; piece = next) {
        next = piece->next;
        free(piece);
    }
}

static struct piece *new_entry(const char *bytes, size_t length)
{
    struct piece *first = NULL, **link = &first;
    for (size_t at = 0; at < length; at += PIECE_BYTES, link = &(*link)->next) {
        const size_t part = length - at < PIECE_BYTES ? length - at : PIECE_BYTES;
        if (!(*link = calloc(1, sizeof **link + ADIAK_PIECE_HEAD + part + 1))) {
            free_entry(first);
            return NULL;
        }
        (*link)->abi.kind = CALI_ABI_STRING;
        (*link)->abi.length = (uint16_t)(ADIAK_PIECE_HEAD + part);
        (*link)->text[ADIAK_HASH_DIGITS] = (char)('0' + (at ? 0 : ADIAK_FIRST_PIECE) +
                                                  (at + part < length ? 0 : ADIAK_LAST_PIECE));
        memcpy((*link)->text + ADIAK_PIECE_HEAD, bytes + at, part);
    }
    return first;
}

/* Allocates nothing, since a signal handler may call exit. NULL is an entry that was lost. */
static void add_to_log(struct piece *piece)
{
    struct process *process = &cali_usdt_process;
    if (!__atomic_load_n(&process->initialized, __ATOMIC_RELAXED)) /* it may yet make settings */
        __atomic_store_n(&process->begun_by_adapter, true, __ATOMIC_RELAXED);
    const cali_id_t id = cali_create_attribute(ADIAK_LOG_NAME, CALI_TYPE_STRING,
                                               CALI_ATTR_GLOBAL | CALI_ATTR_SKIP_EVENTS |
                                                   CALI_ATTR_UNALIGNED | CALI_ATTR_HIDDEN);
    struct thread *thread = cali_usdt_thread();
    if (thread && (!piece || id == CALI_INV_ID))
        drop_update(thread);
    for (; piece; piece = piece->next) {
        const uint64_t before = newest ? newest->abi.hash : hash_mix(clock_ns(CLOCK_REALTIME), 0);
        for (int i = 0; i < ADIAK_HASH_DIGITS; i++)
            piece->text[i] = "0123456789abcdef"[before >> 4 * (ADIAK_HASH_DIGITS - 1 - i) & 15];
        piece->abi.attribute = newest ? (uint64_t)&newest->abi : 0;
        piece->abi.hash = hash_name(CALI_ABI_STRING, 0, piece->text, piece->abi.length);
        newest = piece;
        if (id != CALI_INV_ID)
            cali_usdt_change_value(thread, CALI_ABI_OP_SET, process->attributes[id],
                                   (uint64_t)&piece->abi);
    }
}

/* A forked child does not answer for what its parent held back. */
static void log_held_entries(void)
{
    if (!holder || holder != getpid())
        return;
    holder = 0;
    for (size_t i = 0; i < BUCKETS; i++)
        for (struct variable *variable = variables[i]; variable; variable = variable->next)
            if (variable->held)
                add_to_log(__atomic_exchange_n(&variable->held, NULL, __ATOMIC_RELAXED));
}

static struct variable *variable_named(const char *name)
{
    const size_t length = strlen(name);
    struct variable **link = &variables[hash_name(0, 0, name, length) % BUCKETS];
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link + length + 1)))
        memcpy((*link)->name, name, length);
    return *link;
}

/* `text` is the whole entry, of which `head` bytes come before the value. */
static void change(struct variable *variable, struct text *text, size_t head)
{
    const uint64_t hash = hash_name(0, 0, text->bytes, text->length);
    if (hash == variable->hash)
        return;
    variable->hash = hash;
    struct piece *entry = new_entry(text->bytes, text->length);
    if (!entry || variable->logged_bytes < LOG_BYTES_PER_NAME) {
        variable->logged_bytes += sizeof *entry + ADIAK_PIECE_HEAD + text->length;
        add_to_log(entry);
        return;
    }
    text->bytes[0] = ADIAK_HELD_BACK;
    if (!variable->held)
        add_to_log(new_entry(text->bytes, head));
    free_entry(__atomic_exchange_n(&variable->held, entry, __ATOMIC_RELAXED));
    holder = getpid();
}

static void take_value(const char *name, int category, const char *subcategory, union value *value,
                       struct datatype *type, void *adiak)
{
    OWN_HEAP;
    struct variable *variable = name && value && type ? variable_named(name) : NULL;
    struct text text = {.adiak = adiak};
    char *type_name = variable ? text.adiak->type_name(type, 1) : NULL;
    if (!subcategory || !*subcategory)
        subcategory = "none";
    if (variable)
        append(&text, " %d %zu %zu %zu %s%s%s", category, strlen(name),
               type_name ? strlen(type_name) : 0, strlen(subcategory), name,
               type_name ? type_name : "", subcategory);
    const size_t head = text.length;
    if (variable && !text.has_failed) {
        union value number = *value;
        const enum adiak_form form = to_number(&text, type->id, &number);
        if (form == ADIAK_TEXT)
            append_value(&text, type, *value, 0);
        else
            append(&text, "%" PRIx64, (uint64_t)number.wide);
        text.bytes[0] = (char)(text.has_failed ? ADIAK_UNREADABLE : form);
        text.length = text.has_failed ? head : text.length;
        has_references |= variable->has_references = text.has_references;
        change(variable, &text, head);
    } else {
        add_to_log(NULL);
    }
    free(type_name);
    free(text.bytes);
}

static void take_reference(const char *name, int category, const char *subcategory,
                           union value *value, struct datatype *type, void *adiak)
{
    OWN_HEAP;
    const struct variable *variable = variable_named(name);
    if (variable && variable->has_references)
        take_value(name, category, subcategory, value, type, adiak);
}

static void on_change(const char *name, int category, const char *subcategory, union value *value,
                      struct datatype *type, void *adiak)
{
    HIDDEN_FROM_SANITIZERS;
    const int saved_errno = errno;
    if (pthread_mutex_lock(&lock) != 0) /* a signal handler has interrupted this very function */
        return;
    if (category == CONTROL_CATEGORY)
        log_held_entries();
    else
        take_value(name, category, subcategory, value, type, adiak);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

/* ---- Finding Adiak ---- */

void cali_usdt_adiak_after_fork(void)
{
    is_forked = true;
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
}

/* Gives the place of this copy of Adiak among those that call us, or else a free one, or NULL. */
static struct adiak_functions *place_of(const struct adiak_functions *adiak)
{
    for (struct adiak_functions *place = watched; place < watched + MAX_ADIAKS; place++)
        if (!place->list || place->list == adiak->list)
            return place;
    return NULL;
}

static void watch(struct adiak_functions *adiak)
{
    /* It has no list of tools after adiak_clean, which adiak_register_cb does not expect; nor if it
     * uses that of another copy, which is then watched itself. */
    struct shared_state *state = adiak->state;
    if (!state || !state->tools)
        return;
    /* Adiak 0.2 would make other collective calls, which a rank without us would not. */
    const int reports_on_all_ranks = state->reports_on_all_ranks;
    adiak->register_tool(TOOL_VERSION, EVERY_CATEGORY, on_change, 1, adiak);
    state->reports_on_all_ranks = reports_on_all_ranks;
}

/* One that came after the last copy of this library is only read: it may be in use just now. */
static void import(struct adiak_functions adiak, enum adiak_moment moment)
{
    struct module module;
    if (!adiak.list || !adiak.register_tool || !adiak.type_name)
        return;
    if (!adiak.count || !cali_module_at((void *)adiak.list, &module) ||
        !cali_module_segment(&module, (uintptr_t)adiak.element))
        adiak.element = NULL; /* it is a newer copy's, if there is one */
    if (pthread_mutex_lock(&lock) != 0)
        return;
    __atomic_store_n(&is_found, true, __ATOMIC_RELAXED);
    struct adiak_functions *place = place_of(&adiak);
    const bool is_new = !place || !place->list,
               watches = place && is_new && moment == ADIAK_AT_LOAD;
    if (is_new)
        adiak.list(TOOL_VERSION, EVERY_CATEGORY, take_value, &adiak);
    if (watches)
        *place = adiak;
    pthread_mutex_unlock(&lock);
    if (!watches)
        return;
    /* A tool cannot take its leave of Adiak, so neither may be unloaded. */
    cali_usdt_hold_module((void *)adiak.list, RTLD_NODELETE);
    cali_usdt_hold_module(watched, RTLD_NODELETE);
    watch(place);
}

static bool find_in(const struct module *module, void *found)
{
    struct adiak_functions *adiak = found;
    if (!(adiak->list = cali_module_find(module, "adiak_list_namevals")))
        return false;
    adiak->register_tool = cali_module_find(module, "adiak_register_cb");
    adiak->type_name = cali_module_find(module, "adiak_type_to_string");
    adiak->count = cali_module_find(module, "adiak_num_subvals");
    adiak->element = cali_module_find(module, "adiak_get_subval");
    adiak->state = cali_module_find(module, "adiak_public");
    return true;
}

void cali_usdt_import_adiak(enum adiak_moment moment, const struct adiak_functions *linked)
{
    HIDDEN_FROM_SANITIZERS;
    const int saved_errno = errno;
    const volatile uint64_t *semaphores = (const uint64_t *)cali_usdt_process.abi.semaphores;
    const bool is_recorded = *semaphores & cali_usdt_process.mask & RECORDER_BITS;
    struct adiak_functions exported;
    if (moment == ADIAK_AT_LOAD && linked)
        import(*linked, moment);
    /* In a forked child, the list of modules may have been left locked. */
    if ((moment == ADIAK_AT_LOAD || ((is_recorded || moment == ADIAK_AT_FLUSH) && !is_forked)) &&
        cali_modules_each(find_in, &exported))
        import(exported, moment);
    if (moment != ADIAK_AT_LOAD && __atomic_load_n(&is_found, __ATOMIC_RELAXED) &&
        pthread_mutex_lock(&lock) == 0) {
        /* At exit, what they refer to may be gone. */
        for (size_t i = 0; moment == ADIAK_AT_FLUSH && has_references && i < MAX_ADIAKS; i++)
            if (watched[i].list)
                watched[i].list(TOOL_VERSION, EVERY_CATEGORY, take_reference, &watched[i]);
        log_held_entries();
        pthread_mutex_unlock(&lock);
    }
    errno = saved_errno;
}

void cali_usdt_tell_adiak(enum adiak_moment moment)
{
    const struct adiak_functions linked = {adiak_register_cb,    adiak_list_namevals,
                                           adiak_type_to_string, adiak_num_subvals,
                                           adiak_get_subval,     &adiak_public};
    adiak_importer *importer = cali_usdt_find_process()->import_adiak;
    if (importer)
        importer(moment, &linked);
}

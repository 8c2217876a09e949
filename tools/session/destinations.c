#include "tools/session/destinations.h"

#include "loader/base/descriptor.h"
#include "loader/base/paths.h"
#include "loader/base/text.h"
#include "tools/analysis/warnings.h"
#include "tools/recipes/globals.h"
#include "tools/recipes/snapshots.h"
#include "tools/session/end_report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#define COPY_BYTES (1 << 16)
#define ID_RANGES 1000000
#define IDS_PER_RANGE 1000000

typedef struct {
    const CbConfigOutput *output;
    CbOutputPart part;
    int stream;       /* as of cb_stream_of */
    char *pattern;    /* NULL for a stream */
    char *name;       /* NULL too if that depends on attributes */
    char *checkpoint; /* the file beside it, once there is one */
    char *waiting;    /* the name of the flush that only that file has; or NULL */
} Destination;

struct CbDestinations {
    CbOwner owner;
    GPtrArray *all;
    GHashTable *job_files;
    GHashTable *said;
    GPtrArray *specs; /* of all that were added */
};

/* ---- Names ---- */

static void say_once(CbDestinations *destinations, const char *sentence)
{
    if (g_hash_table_add(destinations->said, g_strdup(sentence)))
        cb_say("%s", sentence);
}

typedef struct {
    CbDestinations *destinations; /* NULL: say nothing */
    const Destination *destination;
    const CbFlush *flush;
} Naming;

static char *value_for_name(const char *attribute, void *data)
{
    const Naming *naming = data;
    const Destination *destination = naming->destination;
    char *value = cb_flush_value(naming->flush, destination->output->spec, attribute);
    if (!value && naming->destinations) {
        g_autofree char *sentence =
            g_strdup_printf("the attribute %s has no value, so it is left out of the name %s",
                            attribute, destination->pattern);
        say_once(naming->destinations, sentence);
    }
    return value ? value : g_strdup("");
}

/* ".%p" goes before the extension. */
static char *with_pid(const char *pattern)
{
    const char *base = strrchr(pattern, '/') ? strrchr(pattern, '/') + 1 : pattern;
    const char *dot = *base ? strchr(base + 1, '.') : NULL;
    const int length = (int)(dot ? (size_t)(dot - pattern) : strlen(pattern));
    return g_strdup_printf("%.*s.%%p%s", length, pattern, pattern + length);
}

static char *make_name(const CbOwner *owner, Naming *naming)
{
    const Destination *destination = naming->destination;
    g_autofree char *filled = cb_name_fill(destination->pattern, value_for_name, naming);
    if (g_str_equal(filled, "/dev/null"))
        return g_steal_pointer(&filled);
    g_autofree char *own = owner->is_child && destination->output->name && !strstr(filled, "%p")
                               ? with_pid(filled)
                               : NULL;
    return cb_rank_file_name(own ? own : filled, owner->rank, owner->pid,
                             owner->keeps_ranks_apart &&
                                 (!owner->has_job_names || destination->part == CB_PART_OWN));
}

/* The program may have changed its directory since the start, and its writer has other descriptors.
 */
static char *place_of(const CbOwner *owner, const char *name)
{
    if (owner->streams &&
        (g_str_has_prefix(name, "/dev/fd/") || g_str_has_prefix(name, "/proc/self/fd/")))
        return g_strdup_printf("/proc/%d%s", (int)owner->pid, strstr(name, "/fd/"));
    g_autofree char *directory = g_get_current_dir();
    return !owner->directory || g_path_is_absolute(name) || g_str_equal(directory, owner->directory)
               ? g_strdup(name)
               : g_build_filename(owner->directory, name, NULL);
}

static CbOutput *open_file(const CbOwner *owner, const char *name, gboolean makes_directory,
                           GError **error)
{
    const CbCaller caller = cb_caller();
    g_autofree char *place = place_of(owner, name);
    g_autoptr(GError) failure = NULL;
    if (makes_directory)
        cb_output_make_directory(place, caller.uid, caller.gid, &failure);
    /* A name that has been reserved before is not checked again, and its file can be rescued. */
    CbOutput *file =
        cb_output_reserve(place, owner->pid, caller.uid, caller.gid, failure ? NULL : error);
    if (!file && failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return file;
}

/* ---- The list ---- */

static void free_destination(gpointer data)
{
    Destination *destination = data;
    g_free(destination->pattern);
    g_free(destination->name);
    g_free(destination->checkpoint);
    g_free(destination->waiting);
    g_free(destination);
}

CbDestinations *cb_destinations_new(const CbOwner *owner)
{
    CbDestinations *destinations = g_new(CbDestinations, 1);
    *destinations = (CbDestinations){*owner, g_ptr_array_new_with_free_func(free_destination),
                                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                     g_ptr_array_new()};
    destinations->owner.directory = g_strdup(owner->directory);
    destinations->owner.title =
        g_strdup(owner->title ? owner->title : program_invocation_short_name);
    return destinations;
}

void cb_destinations_free(CbDestinations *destinations)
{
    if (!destinations)
        return;
    g_ptr_array_unref(destinations->all);
    g_ptr_array_unref(destinations->specs);
    g_hash_table_unref(destinations->job_files);
    g_hash_table_unref(destinations->said);
    g_free((char *)destinations->owner.directory);
    g_free((char *)destinations->owner.title);
    g_free(destinations);
}

static gboolean is_text(const CbConfigOutput *output)
{
    return output->kind == CB_OUTPUT_TEXT || output->kind == CB_OUTPUT_DETAILED;
}

static gboolean is_discarded(const Destination *destination)
{
    return g_strcmp0(destination->name, "/dev/null") == 0;
}

static const Destination *find_file(const CbDestinations *destinations, const char *path)
{
    g_autofree char *wanted = cb_absolute_path(path, NULL);
    for (guint i = 0; i < destinations->all->len; i++) {
        const Destination *destination = destinations->all->pdata[i];
        g_autofree char *place =
            destination->name ? cb_absolute_path(destination->name, NULL) : NULL;
        if (g_strcmp0(place, wanted) == 0)
            return destination;
    }
    return NULL;
}

gboolean cb_destinations_have(const CbDestinations *destinations, const char *path)
{
    return find_file(destinations, path) != NULL;
}

/* The ranks of a job have the random part of a default name in common. 0 for any. */
static uint64_t shared_part(const CbOwner *owner, const CbConfigOutput *output)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_MODIFIER "x %u %u", owner->rank.job,
                                            owner->serial.n_recordings, output->index);
    return owner->rank.job && owner->rank.size != 1 ? cb_job_hash(text) : 0;
}

static void name_destination(const CbOwner *owner, Destination *destination)
{
    const CbConfigOutput *output = destination->output;
    g_autofree char *usual =
        output->name ? NULL : cb_recipe_default_name(owner->pid, shared_part(owner, output));
    g_autofree char *pattern = usual ? cb_in_directory_of(output, usual) : cb_pattern_of(output);
    g_autofree char *number = output->has_recipes_name && owner->serial.n_clears
                                  ? g_strdup_printf("-%u", owner->serial.n_clears + 1)
                                  : g_strdup("");
    g_free(destination->pattern);
    g_clear_pointer(&destination->name, g_free);
    destination->pattern = pattern ? cb_name_with_part(pattern, number) : NULL;
    if (pattern && !cb_name_has_attributes(pattern))
        destination->name = make_name(owner, &(Naming){.destination = destination});
}

void cb_destinations_set_clears(CbDestinations *destinations, guint n_clears)
{
    if (destinations->owner.serial.n_clears == n_clears)
        return;
    destinations->owner.serial.n_clears = n_clears;
    for (guint i = 0; i < destinations->all->len; i++)
        if (cb_name_is_renewed(((Destination *)destinations->all->pdata[i])->output))
            name_destination(&destinations->owner, destinations->all->pdata[i]);
}

gboolean cb_destinations_add(CbDestinations *destinations, const CbConfigOutput *output,
                             gboolean checks, GError **error)
{
    const CbOwner *owner = &destinations->owner;
    Destination *new = g_new(Destination, 1);
    *new = (Destination){output, cb_part_of(output), .stream = cb_stream_of(output)};
    name_destination(owner, new);
    const Destination *twin = new->name ? find_file(destinations, new->name) : NULL;
    g_ptr_array_add(destinations->all, new);
    g_ptr_array_add(destinations->specs, (gpointer)output->spec);
    if (!checks || !new->name || is_discarded(new))
        return TRUE;
    if (twin && (!is_text(output) || !is_text(twin->output)))
        return cb_fail_usage(error, "%s cannot both be %s; name them apart",
                             is_text(output) || is_text(twin->output)
                                 ? "the report and the recording"
                                 : "two recordings",
                             new->name);
    g_autoptr(CbOutput) file = open_file(owner, new->name, TRUE, error);
    return file != NULL;
}

CbOutput *cb_destinations_take_trace(CbDestinations *destinations, GError **error)
{
    for (guint i = 0; i < destinations->all->len; i++) {
        const Destination *destination = destinations->all->pdata[i];
        if (destination->output->kind != CB_OUTPUT_TRACE || !destination->name ||
            is_discarded(destination))
            continue;
        CbOutput *file = open_file(&destinations->owner, destination->name, TRUE, error);
        g_ptr_array_remove_index(destinations->all, i);
        return file;
    }
    return NULL;
}

static gboolean is_in(const Destination *destination, CbOutputPart part)
{
    return destination->part & part &&
           (!(part & CB_PART_UNASKED) || destination->output->at_finalize);
}

GPtrArray *cb_destinations_list(const CbDestinations *destinations, CbOutputPart part)
{
    GPtrArray *outputs = g_ptr_array_new();
    for (guint i = 0; i < destinations->all->len; i++) {
        const Destination *destination = destinations->all->pdata[i];
        if (is_in(destination, part))
            g_ptr_array_add(outputs, (gpointer)destination->output);
    }
    return outputs;
}

gboolean cb_destinations_show_warnings(const CbDestinations *destinations, CbOutputPart part)
{
    for (guint i = 0; i < destinations->all->len; i++) {
        const Destination *destination = destinations->all->pdata[i];
        if (is_in(destination, part) && destination->stream >= 0 &&
            destination->output->kind == CB_OUTPUT_DETAILED)
            return TRUE;
    }
    return FALSE;
}

GHashTable *cb_destinations_job_files(const CbDestinations *destinations)
{
    return destinations->job_files;
}

/* ---- Writing ---- */

static const CbProfile *whole_of(const CbFlush *flush)
{
    return flush->sum ? flush->sum : flush->profile;
}

static gboolean append_output(const CbOwner *owner, const CbConfigOutput *output, int stream,
                              const CbFlush *flush, GString *text, GError **error)
{
    /* Caliper's reader keeps the first node of an id, so .cali streams that may follow each other
     * must not share any. Other processes of ours may write there too. */
    if (output->kind == CB_OUTPUT_CALI && (stream >= 0 || output->append))
        return cb_output_print_from(
            output, flush, (uint64_t)g_random_int_range(1, ID_RANGES) * IDS_PER_RANGE, text, error);
    if (output->kind != CB_OUTPUT_DETAILED)
        return cb_output_print(output, flush, text, error);
    const CbTerminal terminal = owner->streams && stream >= 0
                                    ? owner->streams[stream == STDERR_FILENO]
                                    : cb_measure_terminal(stream);
    g_string_append(text, text->len ? "\n" : "");
    g_autoptr(CbProfile) filtered = cb_profile_filter(whole_of(flush), output->spec);
    cb_end_report_append(text, &output->details, filtered ? filtered : whole_of(flush),
                         owner->title, terminal);
    return TRUE;
}

gboolean cb_destinations_print(const CbDestinations *destinations, const CbFlush *flush,
                               CbOutputPart part, GString *text, GError **error)
{
    g_autoptr(GPtrArray) outputs = cb_destinations_list(destinations, part);
    gboolean ok = TRUE;
    for (guint i = 0; ok && i < outputs->len; i++)
        ok = append_output(&destinations->owner, outputs->pdata[i], -1, flush, text, error);
    return ok;
}

static gboolean fail_to_write(const char *name, GError **error)
{
    return cb_fail(error, "cannot write to %s: %s", name, g_strerror(errno ? errno : EIO));
}

/* In one piece, so that the reports of ranks that share a stream are not mixed line by line. */
static gboolean put_on_stream(const Destination *destination, const GString *text, GError **error)
{
    return cb_descriptor_write(destination->stream, text->str, text->len) ||
           cb_fail(error, "cannot write the report to %s: %s", destination->output->name,
                   g_strerror(errno));
}

static gboolean copy_trace(const char *trace, int fd, const char *name, GError **error)
{
    gzFile from = trace ? gzopen(trace, "rbe") : NULL;
    const gboolean gzip = g_str_has_suffix(name, ".gz");
    gzFile to = from && gzip ? gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "wb1") : NULL;
    g_autofree char *block = g_malloc(COPY_BYTES);
    int n = -1;
    while (from && (n = gzread(from, block, COPY_BYTES)) > 0 &&
           (gzip ? to && gzwrite(to, block, (unsigned)n) == n
                 : cb_descriptor_write(fd, block, (size_t)n)))
        ;
    const gboolean ok = ((!gzip || gzclose(to) == Z_OK) && n == 0) || fail_to_write(name, error);
    if (from)
        gzclose(from);
    return ok;
}

/* What goes to one file or stream at one time. */
typedef struct {
    Destination *first;
    char *name; /* NULL for a stream */
    GString *text;
    gboolean appends;
} Delivery;

static void free_delivery(gpointer data)
{
    Delivery *delivery = data;
    g_free(delivery->name);
    g_string_free(delivery->text, TRUE);
    g_free(delivery);
}

/* Takes the name. Reports with one destination go one after the other. Other files turn out to
 * have one name only when its attributes are known, and then the later gets another. */
static Delivery *find_delivery(GPtrArray *deliveries, Destination *destination, char *name)
{
    for (guint i = 0; i < deliveries->len; i++) {
        Delivery *delivery = deliveries->pdata[i];
        if (delivery->first->stream != destination->stream || g_strcmp0(delivery->name, name) != 0)
            continue;
        g_autofree char *taken = name;
        if (is_text(destination->output) && is_text(delivery->first->output))
            return delivery;
        g_autofree char *part = g_strdup_printf(".%u", destination->output->index + 1);
        name = taken ? cb_name_with_part(taken, part) : NULL;
    }
    Delivery *new = g_new(Delivery, 1);
    *new = (Delivery){destination, name, .text = g_string_new(NULL)};
    g_ptr_array_add(deliveries, new);
    return new;
}

static gboolean is_checkpointed(const Destination *destination)
{
    return destination->stream < 0 && destination->output->kind != CB_OUTPUT_TRACE &&
           !cb_config_output_reads_trace(destination->output) && !is_discarded(destination);
}

/* Keeps the first error. */
static GPtrArray *prepare(CbDestinations *destinations, const CbFlush *flush, CbOutputPart part,
                          gboolean is_checkpoint, GError **error)
{
    GPtrArray *deliveries = g_ptr_array_new_with_free_func(free_delivery);
    for (guint i = 0; i < destinations->all->len; i++) {
        Destination *destination = destinations->all->pdata[i];
        const CbConfigOutput *output = destination->output;
        if (!is_in(destination, part) || is_discarded(destination) ||
            (is_checkpoint && !is_checkpointed(destination)))
            continue;
        Naming naming = {is_checkpoint ? NULL : destinations, destination, flush};
        Delivery *delivery = find_delivery(deliveries, destination,
                                           destination->name || !destination->pattern
                                               ? g_strdup(destination->name)
                                               : make_name(&destinations->owner, &naming));
        delivery->appends |= output->append;
        if (output->kind != CB_OUTPUT_TRACE &&
            !append_output(&destinations->owner, output, destination->stream, flush, delivery->text,
                           *error ? NULL : error))
            g_ptr_array_remove(deliveries, delivery);
    }
    return deliveries;
}

static void note_job_file(CbDestinations *destinations, const Destination *destination,
                          const CbOutput *file)
{
    char *name =
        destination->part == CB_PART_JOB_FILES ? realpath(cb_output_path(file), NULL) : NULL;
    if (name)
        g_hash_table_add(destinations->job_files, g_strdup(name));
    free(name);
}

static void drop_checkpoint(Destination *destination)
{
    if (destination->checkpoint && !destination->waiting)
        unlink(destination->checkpoint);
    g_clear_pointer(&destination->waiting, g_free);
    g_clear_pointer(&destination->checkpoint, g_free);
}

static gboolean fill_file(CbOutput *file, const Delivery *delivery, gboolean appends,
                          const CbFlush *flush, GError **error)
{
    const CbOutputKind kind = delivery->first->output->kind;
    if (kind == CB_OUTPUT_TRACE) {
        const int fd = cb_output_stream(file, error);
        return fd >= 0 && copy_trace(flush->trace, fd, delivery->name, error) &&
               cb_output_publish(file, error);
    }
    return appends
               ? cb_output_append(file, delivery->text, error)
               : cb_output_write_text(file, delivery->text, kind == CB_OUTPUT_CALI, TRUE, error);
}

/* For a name that has proved bad only now, and a report that could not be appended. cb_output has
 * rescued any other file. Says in the error where it is. */
static gboolean rescue(const CbOwner *owner, const Delivery *delivery, const CbFlush *flush,
                       GError **error)
{
    g_autofree char *usual = cb_recipe_default_name(owner->pid, 0);
    const int length = (int)strcspn(usual, ".");
    const char *const directories[] = {".", g_get_tmp_dir()};
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
        g_autofree char *name =
            g_strdup_printf("%s/%.*s%s%s", directories[i], length, usual,
                            is_text(delivery->first->output) ? ".txt" : ".cali",
                            g_str_has_suffix(delivery->name, ".gz") ? ".gz" : "");
        g_autoptr(CbOutput) file = open_file(owner, name, FALSE, NULL);
        if (!file || !fill_file(file, delivery, FALSE, flush, NULL))
            continue;
        cb_output_tell_of_rescue(error, cb_output_path(file));
        return TRUE;
    }
    return FALSE;
}

static gboolean deliver(CbDestinations *destinations, const Delivery *delivery,
                        const CbFlush *flush, int verbosity, GError **error)
{
    Destination *first = delivery->first;
    if (first->stream >= 0)
        return first->output->kind == CB_OUTPUT_TRACE
                   ? copy_trace(flush->trace, first->stream, first->output->name, error)
                   : put_on_stream(first, delivery->text, error);
    if (g_strcmp0(first->waiting, delivery->name) == 0)
        g_clear_pointer(&first->waiting, g_free);
    g_autoptr(CbOutput) file = open_file(&destinations->owner, delivery->name, TRUE, error);
    if (!file || !fill_file(file, delivery, delivery->appends, flush, error)) {
        if ((!file || delivery->appends) && rescue(&destinations->owner, delivery, flush, error))
            drop_checkpoint(first);
        g_clear_pointer(&first->checkpoint, g_free); /* else it is all there is, and stays */
        return FALSE;
    }
    drop_checkpoint(first);
    note_job_file(destinations, first, file);
    cb_say_if_renamed(file);
    if (verbosity > 0 &&
        (first->output->embeds_profile || first->output->kind == CB_OUTPUT_TRACE)) {
        g_autofree char *amount = cb_profile_amount(whole_of(flush));
        cb_say_wrote(cb_output_path(file), amount);
    }
    return TRUE;
}

void cb_destinations_tell_losses(CbDestinations *destinations, const CbProfile *profile,
                                 CbOutputPart part)
{
    if (!destinations->owner.tells_losses || cb_destinations_show_warnings(destinations, part))
        return;
    for (guint i = 0; i < destinations->specs->len; i++) {
        g_auto(GStrv) warnings = cb_recipe_warnings(profile, destinations->specs->pdata[i]);
        for (char **warning = warnings; *warning; warning++)
            say_once(destinations, *warning);
    }
}

gboolean cb_destinations_write(CbDestinations *destinations, const CbFlush *flush,
                               CbOutputPart part, int verbosity, GError **error)
{
    GError *failure = NULL;
    g_autoptr(GPtrArray) deliveries = prepare(destinations, flush, part, FALSE, &failure);
    gboolean is_final = FALSE; /* not all are files that stand in for the job's */
    for (guint i = 0; i < deliveries->len; i++) {
        const Delivery *delivery = deliveries->pdata[i];
        const gboolean stands_in =
            part == CB_PART_MEANWHILE && delivery->first->part != CB_PART_OWN;
        g_autoptr(GError) later = NULL;
        if (!deliver(destinations, delivery, flush, stands_in ? 0 : verbosity,
                     failure ? &later : &failure) &&
            later)
            cb_say("%s", later->message);
        is_final |= !stands_in;
    }
    if (is_final)
        cb_destinations_tell_losses(destinations, whole_of(flush), part);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

/* ---- Checkpoints ---- */

gboolean cb_destinations_have_files(const CbDestinations *destinations)
{
    for (guint i = 0; i < destinations->all->len; i++)
        if (is_checkpointed(destinations->all->pdata[i]))
            return TRUE;
    return FALSE;
}

static void write_checkpoint(CbDestinations *destinations, const Delivery *delivery, gboolean waits)
{
    Destination *first = delivery->first;
    const gboolean is_beside = delivery->appends || !first->name;
    const CbOwner *owner = &destinations->owner;
    g_autofree char *part =
        owner->serial.n_clears
            ? g_strdup_printf(CB_CHECKPOINT "%d-%u", (int)owner->pid, owner->serial.n_clears + 1)
            : g_strdup_printf(CB_CHECKPOINT "%d", (int)owner->pid);
    g_autofree char *name = cb_name_with_part(delivery->name, is_beside ? part : "");
    g_autoptr(CbOutput) file = open_file(owner, name, FALSE, NULL);
    /* A directory that depends on attributes is not made before their values are final. */
    if (!file && !first->name) {
        g_autofree char *base = g_path_get_basename(name);
        file = open_file(owner, base, FALSE, NULL);
    }
    if (!file || !cb_output_write_text(file, delivery->text, first->output->kind == CB_OUTPUT_CALI,
                                       FALSE, NULL))
        return;
    g_autofree char *place = cb_absolute_path(cb_output_path(file), NULL);
    if (!is_beside) {
        note_job_file(destinations, first, file);
    } else if (g_strcmp0(place, first->checkpoint) != 0) {
        drop_checkpoint(first);
        first->checkpoint = g_steal_pointer(&place);
    }
    if (waits && !first->waiting) {
        first->waiting = g_strdup(delivery->name);
        g_hash_table_add(destinations->job_files, g_strdup(first->checkpoint));
    }
}

void cb_destinations_write_checkpoint(CbDestinations *destinations, const CbFlush *flush,
                                      CbOutputPart part)
{
    g_autoptr(GError) ignored = NULL;
    g_autoptr(GPtrArray) deliveries = prepare(
        destinations, flush, part & CB_PART_JOB_FILES ? part | CB_PART_JOB : part, TRUE, &ignored);
    for (guint i = 0; i < deliveries->len; i++)
        write_checkpoint(destinations, deliveries->pdata[i], part == CB_PART_JOB_STREAMS);
}

void cb_destinations_drop_checkpoints(CbDestinations *destinations, CbOutputPart part)
{
    for (guint i = 0; i < destinations->all->len; i++)
        if (is_in(destinations->all->pdata[i], part))
            drop_checkpoint(destinations->all->pdata[i]);
}

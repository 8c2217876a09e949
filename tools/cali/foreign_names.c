#include "tools/cali/foreign_names.h"

#include <string.h>

#define SECOND_NS 1e9

/* ---- Operators ---- */

typedef enum {
    OP_NONE,
    OP_ADD,
    OP_MIN,
    OP_MEAN,
    OP_MAX,
    OP_MEAN_SUM, /* the two hidden columns behind a mean */
    OP_MEAN_COUNT,
    OP_SHARE,
    OP_OTHER,
} Operation;

static const struct {
    const char *prefix;
    Operation operation;
    gboolean scales, includes;
} operators[] = {
    {"sum#", .operation = OP_ADD},
    {"scsum#", .operation = OP_ADD},
    {"scale#", OP_ADD, .scales = TRUE},
    {"inclusive#", OP_ADD, .includes = TRUE},
    {"iscale#", OP_ADD, TRUE, TRUE},
    {"min#", .operation = OP_MIN},
    {"avg#", .operation = OP_MEAN},
    {"max#", .operation = OP_MAX},
    {"avg.sum#", .operation = OP_MEAN_SUM},
    {"avg.count#", .operation = OP_MEAN_COUNT},
    {"percent_total#", .operation = OP_SHARE},
    {"ipercent_total#", .operation = OP_SHARE},
    {"any#", .operation = OP_OTHER},
    {"ratio#", .operation = OP_OTHER},
    {"iratio#", .operation = OP_OTHER},
    {"variance#", .operation = OP_OTHER},
};

typedef struct {
    const char *base;
    Operation outer;
    guint n_inner;       /* the operators within that one */
    gboolean inner_adds; /* they all do */
    gboolean scaled, inclusive;
} Name;

static Name split_name(const char *text)
{
    Name name = {text, .inner_adds = TRUE};
    for (size_t i = 0; i < G_N_ELEMENTS(operators);) {
        if (!g_str_has_prefix(name.base, operators[i].prefix)) {
            i++;
            continue;
        }
        name.base += strlen(operators[i].prefix);
        name.scaled |= operators[i].scales;
        name.inclusive |= operators[i].includes;
        name.n_inner += name.outer != OP_NONE;
        name.inner_adds &= name.outer == OP_NONE || operators[i].operation == OP_ADD;
        name.outer = name.outer ? name.outer : operators[i].operation;
        i = 0;
    }
    return name;
}

gboolean cb_name_is_result(const char *name)
{
    return split_name(name).outer != OP_NONE;
}

/* ---- Times and counts ---- */

static const struct {
    const char *name;
    CbForeignKind kind;
    double unit_ns;  /* 0 if it changed between Caliper's versions */
    gboolean is_sum; /* without an operator */
} bases[] = {
    {"time.duration.ns", CB_FOREIGN_SELF_TIME, 1, FALSE},
    {"time.duration", CB_FOREIGN_SELF_TIME, 0, FALSE},
    {"report.t", CB_FOREIGN_SELF_TIME, SECOND_NS, TRUE},
    {"scount", CB_FOREIGN_SELF_TIME, SECOND_NS, TRUE},
    {"cupti.host.duration", CB_FOREIGN_SELF_TIME, 1, FALSE},
    {"rocm.host.duration", CB_FOREIGN_SELF_TIME, 1, FALSE},
    {"time.inclusive.duration.ns", CB_FOREIGN_INCLUSIVE_TIME, 1, FALSE},
    {"time.inclusive.duration", CB_FOREIGN_INCLUSIVE_TIME, 0, FALSE},
    {"time.offset.ns", CB_FOREIGN_OFFSET, 1, FALSE},
    {"time.offset", CB_FOREIGN_OFFSET, 0, FALSE},
    {"region.count", CB_FOREIGN_ENDS, 1, FALSE},
    {"rc.count", CB_FOREIGN_ENDS, 1, FALSE},
    {"count", CB_FOREIGN_RECORDS, 1, FALSE},
    {"loop.iterations", CB_FOREIGN_ITERATIONS, 1, FALSE},
    {"loop.start_iteration", CB_FOREIGN_FIRST_ITERATION, 1, FALSE},
    {"block", CB_FOREIGN_FIRST_ITERATION, 1, FALSE},
    {"Block", CB_FOREIGN_FIRST_ITERATION, 1, FALSE},
    {"timeseries.duration", CB_FOREIGN_BLOCK_TIME, SECOND_NS, FALSE},
    {"timeseries.snapshot", CB_FOREIGN_BLOCK_NUMBER, 1, FALSE},
};

/* Each with a name that means the same. */
static const char *const aliases[][2] = {
    {"time", "scale#time.duration"},
    {"time (exc)", "sum#report.t"},
    {"Time (exc)", "sum#report.t"},
    {"Time (E)", "sum#report.t"},
    {"Exclusive time", "sum#report.t"},
    {"time (inc)", "inclusive#report.t"},
    {"Time (I)", "inclusive#report.t"},
    {"Inclusive time", "inclusive#report.t"},
    {"Total time", "inclusive#report.t"},
    {"Min time/rank", "min#inclusive#report.t"},
    {"Avg time/rank", "avg#inclusive#report.t"},
    {"Max time/rank", "max#inclusive#report.t"},
    {"Total time (exc)", "sum#report.t"},
    {"Min time/rank (exc)", "min#report.t"},
    {"Avg time/rank (exc)", "avg#report.t"},
    {"Max time/rank (exc)", "max#report.t"},
    {"Min time/rank (E)", "min#report.t"},
    {"Avg time/rank (E)", "avg#report.t"},
    {"Max time/rank (E)", "max#report.t"},
    {"Time (min)", "min#report.t"},
    {"Time (avg)", "avg#report.t"},
    {"Time (max)", "max#report.t"},
    {"Time (s)", "max#report.t"},
    {"Time %", "percent_total#inclusive#report.t"},
    {"Time % (I)", "percent_total#inclusive#report.t"},
    {"Time % (E)", "percent_total#report.t"},
    {"Time (sec)", "scount"},
    {"Samples", "count"},
    {"Calls", "sum#region.count"},
    {"Calls (total)", "sum#region.count"},
    {"Visits", "sum#region.count"},
    {"Calls/rank (min)", "min#sum#region.count"},
    {"Calls/rank (avg)", "avg#sum#region.count"},
    {"Calls/rank (max)", "max#sum#region.count"},
    {"Iterations", "max#sum#loop.iterations"},
    {"Node order", "min#aggregate.slot"},
    {"time (gpu)", "scale#gpu.duration"},
    {"GPU time (E)", "scale#gpu.duration"},
    {"Function", "source.function#cali.sampler.pc"},
    {"Module", "module#cali.sampler.pc"},
    {"Source", "sourceloc#cali.sampler.pc"},
};

static const char *meaning_of(const char *alias)
{
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (g_str_equal(alias, aliases[i][0]))
            return aliases[i][1];
    return alias;
}

const char *cb_attribute_text(const CbAttribute *attribute, const char *metadata)
{
    const CbNode *node = cb_node_find(attribute->node, metadata);
    return node && cb_type_is_text(node->attribute->type) && *node->value.s ? node->value.s : NULL;
}

static double stated_unit_ns(const CbAttribute *attribute)
{
    static const char *const units[][2] = {
        {"nsec", "ns"}, {"usec", "us"}, {"msec", "ms"}, {"sec", "s"}};
    const char *unit = cb_attribute_text(attribute, "attribute.unit");
    unit = unit ? unit : cb_attribute_text(attribute, "time.unit");
    double size_ns = 1;
    for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++, size_ns *= 1000)
        if (g_str_equal(unit, units[i][0]) || g_str_equal(unit, units[i][1]))
            return size_ns;
    return 0;
}

static gboolean is_time(CbForeignKind kind)
{
    return kind == CB_FOREIGN_SELF_TIME || kind == CB_FOREIGN_INCLUSIVE_TIME ||
           kind == CB_FOREIGN_OFFSET || kind == CB_FOREIGN_BLOCK_TIME;
}

static gboolean find_kind(const CbAttribute *attribute, const Name *name, CbForeignMetric *metric)
{
    static const CbForeignStat stats[OP_OTHER] = {[OP_MIN] = CB_OVER_MIN,
                                                  [OP_MEAN] = CB_OVER_MEAN,
                                                  [OP_MAX] = CB_OVER_MAX,
                                                  [OP_MEAN_COUNT] = CB_OVER_COUNT,
                                                  [OP_SHARE] = CB_OVER_SHARE};
    size_t i = 0;
    while (i < G_N_ELEMENTS(bases) && !g_str_equal(name->base, bases[i].name))
        i++;
    if (i == G_N_ELEMENTS(bases) || name->outer == OP_OTHER || !name->inner_adds)
        return FALSE;
    const CbForeignKind kind = bases[i].kind;
    const CbForeignStat stat = stats[name->outer];
    const gboolean may_spread = kind <= CB_FOREIGN_ENDS || kind == CB_FOREIGN_ITERATIONS;
    const gboolean may_add =
        may_spread || kind == CB_FOREIGN_RECORDS || kind == CB_FOREIGN_BLOCK_TIME;
    if ((name->inclusive && kind != CB_FOREIGN_SELF_TIME) || (name->outer && !may_add) ||
        (stat && stat != CB_OVER_SHARE && !(may_spread && (name->n_inner || bases[i].is_sum))))
        return FALSE;

    double unit_ns = is_time(kind) && stat < CB_OVER_COUNT ? stated_unit_ns(attribute) : 1;
    if (unit_ns == 0 && !name->scaled)
        unit_ns = bases[i].unit_ns;
    /* Only the mean beside it has the unit. */
    if (unit_ns == 0 && name->outer == OP_MEAN_SUM)
        return FALSE;
    *metric = (CbForeignMetric){
        name->inclusive ? CB_FOREIGN_INCLUSIVE_TIME : kind,
        stat,
        unit_ns == 0 ? SECOND_NS : unit_ns,
        .unit_assumed = unit_ns == 0,
        .is_result = name->outer || bases[i].is_sum,
        .is_sampled = g_str_equal(name->base, "scount"),
        .preference = 4 * (unit_ns != 0) + 2 * !name->scaled + (unit_ns == 1),
    };
    return TRUE;
}

/* ---- The other columns ---- */

static gboolean has_any(const char *name, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(name, *parts))
            return TRUE;
    return FALSE;
}

static gboolean is_bookkeeping(const CbAttribute *attribute, const Name *name)
{
    static const char *const prefixes[] = {
        "cali.",
        "iteration#",
        "pthread.",
        "scount#",
        "o_a_v.slot",
        "timeseries.starttime",
        "aggregate.slot",
        "mpi.world.size",
        /* What describes attributes, and strays into cali-query's json-split. */
        "attribute.",
        "class.",
        "time.unit",
        "subscription_event",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name->base, prefixes[i]))
            return TRUE;
    /* The aggregate service's least, mean and greatest of a 1. */
    return (attribute->properties & (CB_PROPERTY_HIDDEN | CB_PROPERTY_GLOBAL)) != 0 ||
           (g_str_equal(name->base, "region.count") && !name->inclusive);
}

/* A counter has no sign and no fraction, so only what is known to be a count or a time is one. */
static void show_sum(const CbAttribute *attribute, const Name *name, CbForeignMetric *metric)
{
    static const char *const counts[] = {"papi.", "PAPI_", "libpfm.counter.", NULL};
    const char *unit = cb_attribute_text(attribute, "attribute.unit");
    double unit_ns = stated_unit_ns(attribute);
    if (unit_ns == 0 && !unit && !name->scaled &&
        (g_str_has_suffix(name->base, ".ns") || g_str_has_suffix(name->base, "activity.duration")))
        unit_ns = 1;
    /* Caliper's own queries scale these to seconds, and may not say so. */
    if (unit_ns == 0 && !unit && name->scaled && g_str_has_suffix(name->base, "activity.duration"))
        unit_ns = SECOND_NS;
    const gboolean is_count =
        unit ? g_str_equal(unit, "count")
             : !name->scaled && (attribute->type == CB_TYPE_UINT || has_any(name->base, counts));
    metric->counter = unit_ns != 0                   ? CB_METRIC_COLUMN_NS
                      : g_strcmp0(unit, "Byte") == 0 ? CB_METRIC_COLUMN_BYTES
                      : is_count                     ? CB_METRIC_COLUMN_COUNT
                                                     : 0;
    metric->show = metric->counter && !name->inclusive ? CB_SHOWN_AS_COUNTER : CB_SHOWN_AS_SUM;
    if (metric->show == CB_SHOWN_AS_COUNTER && unit_ns != 0)
        metric->unit_ns = unit_ns;
}

static void choose_show(const CbAttribute *attribute, const Name *name, CbForeignMetric *metric)
{
    /* Snapshots have these as what was gained since the last, and those as levels. */
    static const char *const gains[] = {"papi.",     "PAPI_",        "libpfm.counter.",
                                        "io.bytes.", "mpi.msg.size", "activity.duration",
                                        NULL};
    static const char *const levels[] = {"highwatermark", "memstat.", NULL};
    const gboolean has_alias = cb_attribute_text(attribute, "attribute.alias") != NULL;
    const gboolean is_level = has_any(name->base, levels);
    if (name->outer == OP_NONE) {
        if (is_level)
            metric->show = CB_SHOWN_AS_MAX;
        else if (has_any(name->base, gains))
            show_sum(attribute, name, metric);
        else
            metric->show = has_alias ? CB_SHOWN_AS_RANGE : CB_SHOWN_BY_NAME;
    } else if (!has_alias && name->n_inner == 0 &&
               (name->outer == OP_MEAN || (name->outer == OP_ADD && is_level) ||
                (name->outer != OP_ADD && g_str_has_prefix(name->base, "time.")))) {
        /* The aggregate service gives every number all four of these. */
        metric->show = CB_SHOWN_BY_NAME;
    } else if (name->outer == OP_ADD && name->inner_adds && !strchr(name->base, '/')) {
        show_sum(attribute, name, metric);
    } else if (name->outer >= OP_MIN && name->outer <= OP_MAX && name->n_inner > 0 &&
               name->inner_adds && !is_level) {
        metric->show = CB_SHOWN_AS_EACH;
    } else {
        metric->show = name->outer == OP_MIN   ? CB_SHOWN_AS_MIN
                       : name->outer == OP_MAX ? CB_SHOWN_AS_MAX
                                               : CB_SHOWN_AS_RANGE;
    }
}

static CbForeignPlace find_place(const char *name)
{
    static const char *const prefixes[CB_PLACE_OF_CALLERS] = {
        [CB_PLACE_ADDRESS] = "",          [CB_PLACE_FUNCTION] = "source.function#",
        [CB_PLACE_MODULE] = "module#",    [CB_PLACE_LOCATION] = "sourceloc#",
        [CB_PLACE_FILE] = "source.file#", [CB_PLACE_LINE] = "source.line#",
    };
    if (g_strv_contains((const char *[]){"cupti.kernel.name", "rocm.kernel.name", NULL}, name))
        return CB_PLACE_KERNEL;
    if (g_strv_contains((const char *[]){"cupti.activity.kind", "rocm.activity", NULL}, name))
        return CB_PLACE_ACTIVITY;
    if (g_str_equal(name, "spot.channel"))
        return CB_PLACE_CHANNEL;
    for (CbForeignPlace place = CB_PLACE_ADDRESS; place < CB_PLACE_OF_CALLERS; place++) {
        if (!g_str_has_prefix(name, prefixes[place]))
            continue;
        const char *of = name + strlen(prefixes[place]);
        if (g_str_equal(of, "cali.sampler.pc") || g_str_equal(of, "libpfm.ip"))
            return place;
        if (g_str_equal(of, "callpath.address"))
            return place + CB_PLACE_OF_CALLERS - CB_PLACE_ADDRESS;
    }
    return CB_PLACE_NONE;
}

CbForeignMetric cb_foreign_metric_recognise(const CbAttribute *attribute)
{
    /* A program's attribute, which makes events, may be called anything. */
    const gboolean is_calipers = (attribute->properties & CB_PROPERTY_SKIP_EVENTS) != 0;
    const char *text = is_calipers ? meaning_of(attribute->name) : attribute->name;
    const Name name = split_name(text);
    const gboolean is_number = !cb_type_is_text(attribute->type);
    CbForeignMetric metric = {.unit_ns = 1, .place = find_place(text)};
    if (metric.place || (is_number && find_kind(attribute, &name, &metric)))
        return metric;

    /* A query of one's own may have any name between its two steps. */
    const char *alias = cb_attribute_text(attribute, "attribute.alias");
    if (is_number && alias && (strstr(alias, " time/rank") || g_str_equal(alias, "Total time"))) {
        const Name meant = split_name(meaning_of(alias));
        if (find_kind(attribute, &meant, &metric))
            return metric;
    }
    if (is_bookkeeping(attribute, &name))
        metric.show = CB_SHOWN_NEVER;
    else if (!is_number)
        metric.show = CB_SHOWN_BY_NAME;
    else
        choose_show(attribute, &name, &metric);
    return metric;
}

uint64_t cb_foreign_metric_ns(const CbForeignMetric *metric, const CbEntry *entry)
{
    if (entry->attribute->type == CB_TYPE_DOUBLE)
        return cb_value_to_uint(CB_TYPE_DOUBLE, (CbValue){.d = entry->value.d * metric->unit_ns});
    return cb_value_to_uint(entry->attribute->type, entry->value) * (uint64_t)metric->unit_ns;
}

double cb_foreign_global(const CbProfile *profile, const char *name)
{
    const CbMeta *meta = cb_profile_meta(profile, name);
    const double number = !meta        ? 0
                          : meta->text ? g_ascii_strtod(meta->text, NULL)
                                       : (double)meta->number;
    return number > 0 && number < 1e18 ? number : 0;
}

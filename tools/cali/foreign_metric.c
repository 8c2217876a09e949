#include "tools/cali/foreign_metric.h"

#include <string.h>

static const struct {
    const char *name;
    CbForeignKind kind;
    double unit_ns; /* 0 if it changed between Caliper's versions */
} bases[] = {
    {"time.duration.ns", CB_FOREIGN_SELF_TIME, 1},
    {"time.duration", CB_FOREIGN_SELF_TIME, 0},
    {"cupti.host.duration", CB_FOREIGN_SELF_TIME, 1},
    {"rocm.host.duration", CB_FOREIGN_SELF_TIME, 1},
    {"time.inclusive.duration.ns", CB_FOREIGN_INCLUSIVE_TIME, 1},
    {"time.inclusive.duration", CB_FOREIGN_INCLUSIVE_TIME, 0},
    {"time.offset.ns", CB_FOREIGN_OFFSET, 1},
    {"time.offset", CB_FOREIGN_OFFSET, 0},
    {"region.count", CB_FOREIGN_ENDS, 1},
    {"rc.count", CB_FOREIGN_ENDS, 1},
};

static const struct {
    const char *prefix;
    gboolean scales;
    gboolean includes;
} operators[] = {
    {"sum#", FALSE, FALSE},      {"scsum#", FALSE, FALSE}, {"scale#", TRUE, FALSE},
    {"inclusive#", FALSE, TRUE}, {"iscale#", TRUE, TRUE},
};

static double stated_unit_ns(const CbAttribute *attribute)
{
    static const char *const units[] = {"nsec", "usec", "msec", "sec"};
    const CbNode *unit = cb_node_find(attribute->node, "attribute.unit");
    if (!unit)
        unit = cb_node_find(attribute->node, "time.unit");
    if (!unit || !cb_type_is_text(unit->attribute->type))
        return 0;
    double size_ns = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++, size_ns *= 1000)
        if (strcmp(unit->value.s, units[i]) == 0)
            return size_ns;
    return 0;
}

CbForeignMetric cb_foreign_metric_recognise(const CbAttribute *attribute)
{
    const char *name = attribute->name;
    gboolean scaled = FALSE;
    gboolean inclusive = FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(operators);) {
        if (g_str_has_prefix(name, operators[i].prefix)) {
            name += strlen(operators[i].prefix);
            scaled |= operators[i].scales;
            inclusive |= operators[i].includes;
            i = 0;
        } else {
            i++;
        }
    }

    for (size_t i = 0; i < G_N_ELEMENTS(bases) && !cb_type_is_text(attribute->type); i++) {
        if (strcmp(name, bases[i].name) != 0 ||
            (inclusive && bases[i].kind != CB_FOREIGN_SELF_TIME))
            continue;
        double unit_ns = stated_unit_ns(attribute);
        if (unit_ns == 0 && !scaled)
            unit_ns = bases[i].unit_ns;
        return (CbForeignMetric){inclusive ? CB_FOREIGN_INCLUSIVE_TIME : bases[i].kind,
                                 unit_ns == 0 ? 1e9 : unit_ns, unit_ns == 0};
    }
    return (CbForeignMetric){CB_FOREIGN_NONE, 0, FALSE};
}

uint64_t cb_foreign_metric_ns(const CbForeignMetric *metric, const CbEntry *entry)
{
    if (entry->attribute->type == CB_TYPE_DOUBLE)
        return cb_value_to_uint(CB_TYPE_DOUBLE, (CbValue){.d = entry->value.d * metric->unit_ns});
    return cb_value_to_uint(entry->attribute->type, entry->value) * (uint64_t)metric->unit_ns;
}

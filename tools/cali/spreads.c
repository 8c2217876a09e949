#include "tools/cali/spreads.h"

#include "tools/cali/schema.h"

static const struct {
    const char *name;
    size_t offset;
} numbers[] = {
#define NUMBER(name, member)                                                                       \
    {                                                                                              \
        CB_SPREAD_PREFIX name, offsetof(CbSpread, member)                                          \
    }
    NUMBER("by_name", by_name),
    NUMBER("count", inclusive.n_ranks),
    NUMBER("inclusive.sum.ns", inclusive.sum_ns),
    NUMBER("inclusive.min.ns", inclusive.min_ns),
    NUMBER("inclusive.max.ns", inclusive.max_ns),
    NUMBER("slowest", inclusive.slowest),
    NUMBER("lacks", inclusive.lacks),
    NUMBER("self.max.ns", inclusive.max_self_ns),
    NUMBER("teams", usage.n_ranks),
    NUMBER("threads", usage.n_threads),
    NUMBER("elapsed.sum.ns", usage.elapsed_ns),
    NUMBER("elapsed.max.ns", usage.max_elapsed_ns),
    NUMBER("mpi.sum.ns", usage.mpi_ns),
    NUMBER("useful.sum.ns", usage.useful_ns),
    NUMBER("useful.max.ns", usage.max_useful_ns),
    NUMBER("busiest_thread.sum.ns", usage.busiest_thread_ns),
    NUMBER("outside_mpi.sum.ns", usage.outside_mpi_ns),
    NUMBER("outside_mpi.max.ns", usage.max_outside_mpi_ns),
};
G_STATIC_ASSERT(sizeof(CbSpread) ==
                offsetof(CbSpread, by_name) + G_N_ELEMENTS(numbers) * sizeof(uint64_t));

static gboolean is_of_other_tools(size_t offset)
{
    return offset == offsetof(CbSpread, inclusive.lacks) ||
           offset == offsetof(CbSpread, inclusive.max_self_ns);
}

void cb_spread_encode(const CbSpread *spread, CbStore *store, GArray *entries)
{
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        const uint64_t value = G_STRUCT_MEMBER(uint64_t, spread, numbers[i].offset);
        if (!spread->inclusive.lacks && is_of_other_tools(numbers[i].offset))
            continue;
        const CbEntry entry = {cb_store_attribute(store, numbers[i].name, CB_TYPE_UINT,
                                                  CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE, NULL),
                               {.u = value}};
        g_array_append_val(entries, entry);
    }
}

gboolean cb_spread_decode(const CbRecord *record, CbSpread *spread)
{
    gboolean found = FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        CbEntry entry;
        if (!cb_record_find(record, numbers[i].name, &entry) ||
            entry.attribute->type != CB_TYPE_UINT)
            continue;
        G_STRUCT_MEMBER(uint64_t, spread, numbers[i].offset) = entry.value.u;
        found = TRUE;
    }
    return found;
}

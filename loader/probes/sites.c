#include "loader/probes/sites.h"

#define MAX_SKIPPED_BYTES 4096

void cb_site_free(CbSite *site)
{
    if (site->actions)
        g_array_unref(site->actions);
    g_free(site);
}

gboolean cb_probe_point(const CbImage *image, uint64_t address, CbInstruction *point)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(CbInstruction));
    for (const uint64_t start = address; address - start < MAX_SKIPPED_BYTES;
         address += point->size) {
        uint8_t code[16];
        size_t size = sizeof code;
        while (size && !cb_image_offset(image, address, size, TRUE))
            size--;
        if (!cb_image_read_code(image, address, code, size))
            return FALSE;
        cb_decode(code, size, address, g_array_set_size(found, 0));
        if (!found->len)
            return FALSE;
        *point = g_array_index(found, CbInstruction, 0);
        if (point->probing != CB_PROBE_NEXT)
            return point->probing != CB_PROBE_NEVER;
    }
    return FALSE;
}

CbSite *cb_site_at(CbSitePlan *plan, uint64_t address)
{
    CbSite *site = g_hash_table_lookup(plan->by_address, (gpointer)address);
    if (!site) {
        site = g_new0(CbSite, 1);
        site->offset = cb_image_offset(plan->image, address, 1, TRUE);
        g_hash_table_insert(plan->by_address, (gpointer)address, site);
    }
    return site;
}

CbSite *cb_site_probe(CbSitePlan *plan, const CbInstruction *instruction, uint32_t flags)
{
    CbSite *site = cb_site_at(plan, instruction->address);
    site->probed = TRUE;
    site->site.flags |= flags | (instruction->probing == CB_PROBE_STEPPED ? CB_SITE_STEPPED : 0);
    return site;
}

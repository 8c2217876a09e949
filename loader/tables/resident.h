/*
 * Places readings of the resident size (polling.h) in regions. Include it after the fold.
 *
 * A reading is true of the region that was open. A peak that came and went between two readings
 * shows in the kernel's high-water mark, and goes to the region whose page faults account for it,
 * or in which the size was last seen to rise: huge pages and MAP_POPULATE take few faults or none.
 */
#pragma once

#include "loader/tables/arena.h"

INLINE void note_resident_pages(struct cb_thread *thread, uint32_t node, uint64_t pages)
{
    const uint32_t index = find_counter(thread->index, node, CB_COUNTER_KEY(CB_RESIDENT, 0));
    if (index && pages > node_at(index)->max_resident_pages)
        node_at(index)->max_resident_pages = pages;
}

/* At each mark, after place_resident: the faults since the last one, when grown_pages was
 * `before_pages`. A reading in between has some of those faults in it already. */
INLINE void note_growth(CbWatch *watch, uint32_t node, uint64_t faults, uint64_t before_pages)
{
    watch->grown_pages =
        MAX(watch->grown_pages, smaller(watch->grown_pages, before_pages) + faults);
    if (faults > watch->grower_faults || (faults && node == watch->grower)) {
        watch->grower_faults = faults + (node == watch->grower ? watch->grower_faults : 0);
        watch->grower = node;
        watch->grower_pages = watch->grown_pages;
    }
}

/* For a reading from after the thread's last mark, since which it has had so many faults. */
INLINE void place_resident(struct cb_thread *thread, CbWatch *watch, const CbReading *reading,
                           uint64_t faults)
{
    if (reading->at_ns <= watch->placed_ns || !reading->resident_pages)
        return;
    const uint32_t top = charged(thread);
    const uint64_t peak = watch->placed_ns && reading->peak_pages > watch->peak_pages
                              ? reading->peak_pages
                              : reading->resident_pages;
    note_resident_pages(thread, top, reading->resident_pages);
    if (watch->grower && watch->placed_ns)
        note_resident_pages(thread, watch->grower, smaller(peak, watch->grower_pages));
    if (peak > reading->resident_pages) {
        const int is_of_top = !watch->has_marked || reading->resident_pages + faults >= peak;
        note_resident_pages(thread,
                            is_of_top      ? top
                            : watch->riser ? watch->riser
                                           : thread->root,
                            peak);
    }
    watch->riser = reading->has_risen ? top : 0;
    watch->placed_ns = reading->at_ns;
    watch->peak_pages = MAX(watch->peak_pages, reading->peak_pages);
    watch->grown_pages = reading->resident_pages;
    watch->grower_faults = watch->grower = watch->has_marked = 0;
}

/*
 * The marks of threads that found no room. Each thread counts its marks (audit.h), so an entry that
 * says where, and how many have been reported, is enough to keep the loss true.
 */
#pragma once

#include "bpf/tasks.h"

#define MAX_LEFT_OUT 16384

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_LEFT_OUT);
    __type(key, uint32_t); /* a tid */
    __type(value, struct cb_left_out);
} left_out SEC(".maps");

/* At its first trap. The count of threads stands for the mark that it is about to make. */
SUBPROGRAM int leave_out(uint32_t tid, uint64_t record)
{
    uint32_t made;
    const uint64_t member = member_of(pid_of(bpf_get_current_task_btf()));
    /* The loader may have come upon it too, and whoever makes the entry counts it. */
    if (read_marks_made(record, &made) &&
        bpf_map_update_elem(&left_out, &tid, &(struct cb_left_out){record, made + 1},
                            BPF_NOEXIST) &&
        bpf_map_lookup_elem(&left_out, &tid))
        return 0;
    if (!every_thread || !control.members[member].lost_threads) /* else track_task has counted it */
        CB_ADD_LOST(control, member, lost_threads, 1);
    return 0;
}

/* Of the current task. With `last`, it is ending or has found room. Gives whether it was left out.
 */
SUBPROGRAM int count_left_out(uint32_t tid, uint32_t last)
{
    struct cb_left_out *entry = control.lost_threads ? bpf_map_lookup_elem(&left_out, &tid) : NULL;
    uint32_t made;
    if (!entry)
        return 0;
    if (read_marks_made(entry->record, &made) && (int32_t)(made - entry->reported) > 0 &&
        our_time_ns() <= control.stop_ns) {
        const uint64_t member = member_of(pid_of(bpf_get_current_task_btf()));
        CB_ADD_LOST(control, member, lost_thread_marks, (uint32_t)(made - entry->reported));
        entry->reported = made;
    }
    if (last)
        bpf_map_delete_elem(&left_out, &tid);
    return 1;
}

/*
 * Asking the kernel about one thing at a time, with tiny BPF programs and in its type information.
 *
 * Those that take `lacks` add to that list the name of each thing that is missing, and give
 * whether all were there. Lists of names have blanks between them.
 */
#pragma once

#include <bpf/bpf.h>
#include <glib.h>

#define CB_INSTRUCTION(opcode, to, from, offset, value)                                            \
    ((struct bpf_insn){(opcode), (to), (from), (offset), (int32_t)(value)})
#define CB_SET(to, value) CB_INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value)
#define CB_SET_WIDE(to, kind, value)                                                               \
    CB_INSTRUCTION(BPF_LD | BPF_DW | BPF_IMM, to, kind, 0, value),                                 \
        CB_INSTRUCTION(0, 0, 0, 0, (uint64_t)(value) >> 32)
#define CB_CALL_HELPER(helper) CB_INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, helper)
#define CB_RETURN_ZERO CB_SET(0, 0), CB_INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

typedef struct {
    enum bpf_prog_type type;
    int attach_type, btf_id;
    uint32_t flags;
} CbProgramKind;

/* Each gives a descriptor, or -1 with errno. */
int cb_trial_load(CbProgramKind kind, const struct bpf_insn *code, size_t length);
int cb_trial_load_empty(CbProgramKind kind);

/* Whether there was a descriptor to close. */
gboolean cb_trial_worked(int fd);

gboolean cb_trial_note(GString *lacks, gboolean present, const char *name);

typedef struct {
    const char *name;
    enum bpf_func_id id;
} CbHelper;

// clang-format off
#define CB_HELPER(name) {"bpf_" #name, BPF_FUNC_##name}
// clang-format on
#define CB_HELPERS(...) ((const CbHelper[]){__VA_ARGS__, {NULL, 0}})

gboolean cb_trial_helpers(GString *lacks, CbProgramKind kind, const CbHelper *helpers);

/* ---- These read the kernel's BTF, which takes some milliseconds but no privilege ---- */

gboolean cb_trial_tracepoints(GString *lacks, const char *names);

/* Each is a structure and a path in it, as in task_struct.thread_info.flags. As for CO-RE, members
 * of anonymous structures and unions count, which is how RHEL's RH_KABI macros add them. An array
 * stands for its elements. */
gboolean cb_trial_fields(GString *lacks, const char *paths);

/* In bytes, or -1. */
int cb_trial_field_offset(const char *path);

/* `kinds` has a letter for each argument: p for a pointer, and i for an integer. */
gboolean cb_trial_tracepoint_takes(const char *name, const char *kinds);

/* The fields of the kernel's structures that we read. libbpf finds them in the running kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <linux/ptrace.h>
#include <linux/unistd.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct qstr d_name;
};

struct path {
    struct dentry *dentry;
};

struct inode {
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
};

struct mm_struct {
    struct file *exe_file;
    unsigned long arg_start, arg_end;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    int group_exit_code;
    atomic_t live;
    unsigned int flags;
};

struct sched_info {
    unsigned long long run_delay;
};

struct thread_info___flags {
    unsigned long flags;
};

struct task_struct___flags {
    struct thread_info___flags thread_info;
};

struct task_struct {
    int pid, tgid;
    unsigned int flags;
    unsigned int in_execve : 1;
    uint64_t utime, stime, start_time;
    unsigned long sas_ss_sp, sas_ss_size;
    struct sched_info sched_info;
    struct mm_struct *mm;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    char comm[16];
};

#pragma clang attribute pop

#define TASK_DEAD 0x80
#define PF_EXITING 0x4
#define SIGNAL_GROUP_EXIT 0x4
#define PF_SIGNALED 0x400
#define PF_KTHREAD 0x200000

/*
 * What a row keeps so that waits in MPI, and their causes, can be worked out once all ranks' rows
 * are together (tools/analysis/delays.h). An MPI call's row has its calls in classes. Any other row
 * has its part in classes of bursts, which are the stretches of work between two calls that may
 * wait (bpf/fold/bursts.h). Like all else in a row, they add up in any order.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    CB_MPI_POINT_TO_POINT = 1, /* calls, as in <cali-bpf/abi.h> */
    CB_MPI_COLLECTIVE,
    CB_MPI_FRUITLESS,
    CB_MPI_WORK,   /* the row's part in a class of bursts */
    CB_MPI_BURSTS, /* the whole class, in the row outside every region */
} CbMpiKind;

/* A class of bursts is named by the site of the call that ended them, how long that took, the step
 * of their length on a logarithmic scale, and a hash of the path that had most of their time. */
#define CB_MPI_SITE(bursts_or_lag) ((uint16_t)(bursts_or_lag))
#define CB_MPI_FUNCTION(bursts_or_lag)                                                             \
    ((bursts_or_lag) % 128) /* the part of that which it gives                                     \
                             */

typedef struct {
    union {
        uint64_t key[5];
        struct {
            uint64_t kind;
            uint64_t
                bursts;     /* 0: none. Of calls, that they were long and came after such a burst */
            uint64_t bytes; /* of a call, rounded down by up to a fifth */
            uint64_t who;   /* a collective's ranks; else one more than the peer's rank, or 0 */
            uint64_t lag;   /* of long calls: their site, and above it the step of their lag */
        };
    };
    uint64_t count; /* 0 for work */
    uint64_t sum_ns;
    union {
        struct {
            uint64_t shortest_ns; /* plus 1; 0 if no call was seen whole */
            uint64_t lag_ns;      /* a sum: each call, and the long ones between it and its burst */
        };
        struct {
            uint64_t blocked_ns, runqueue_ns;
        };
    };
    uint64_t polled_ns; /* of long calls: how long the loops of polls that they ended had waited */
} CbMpiTime;

/* Sorted by key. All zero is the empty list. */
typedef struct {
    uint32_t n;
    CbMpiTime *items;
} CbMpiTimes;

void cb_mpi_times_clear(CbMpiTimes *times);
/* The items may be in any order, and may repeat a key. */
void cb_mpi_times_add(CbMpiTimes *times, const CbMpiTime *items, uint32_t n);
/* For a row that stands for many ranks, and would otherwise grow with their number. */
void cb_mpi_times_forget_peers(CbMpiTimes *times);

/* The text form: each item's ten numbers with colons between, and spaces between the items. */
void cb_mpi_times_append(GString *out, const CbMpiTimes *times);
/* Adds what the text holds. FALSE if it makes no sense. */
gboolean cb_mpi_times_parse(const char *text, CbMpiTimes *times);

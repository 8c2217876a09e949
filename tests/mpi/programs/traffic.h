/*
 * Makes every kind of MPI call on three ranks, and checks what comes back. Each call lies in a
 * region of its own, and the file expected.RANK gets a line with its path and the traffic that it
 * should have. Calls that only set the scene go through PMPI_, and so must not be recorded.
 */
#pragma once

#include <caliper/cali.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#define WORLD MPI_COMM_WORLD

extern int rank, next, previous;
extern int out[64], in[64];

void require(bool condition, const char *text, const char *place);
void expect(const char *place, const char *call, int64_t bytes_sent, int64_t bytes_received,
            int64_t messages_sent, int64_t messages_received);

#define TEXT_OF(line) #line
#define PLACE_OF(line) PART TEXT_OF(line)
#define REQUIRE(condition) require(condition, #condition, PLACE_OF(__LINE__))

/* The numbers are evaluated after the call. */
#define CHECKED(result, call, ...)                                                                 \
    do {                                                                                           \
        CALI_MARK_BEGIN(PLACE_OF(__LINE__));                                                       \
        const int code_ = call;                                                                    \
        CALI_MARK_END(PLACE_OF(__LINE__));                                                         \
        int class_ = 0;                                                                            \
        MPI_Error_class(code_, &class_);                                                           \
        require(class_ == (result), #call, PLACE_OF(__LINE__));                                    \
        expect(PLACE_OF(__LINE__), #call, __VA_ARGS__);                                            \
    } while (0)
#define MOVES(call, ...) CHECKED(MPI_SUCCESS, call, __VA_ARGS__)
#define BYTES(call, sent, received) MOVES(call, sent, received, 0, 0)
#define NOTHING(call) MOVES(call, 0, 0, 0, 0)
#define FAILS(class, call) CHECKED(class, call, 0, 0, 0, 0)

void call_messages(void);
void call_collectives(void);
void call_others(void);

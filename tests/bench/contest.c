#include "tests/bench/contest.h"

#include "tests/bench/machine.h"
#include "tests/bench/tools/tool.h"

#include <math.h>

/* What another tool may spend on an average round. */
#define ALLOWANCE_NS 25e6
/* A recorder tells a program which names to skip a moment after it first meets them. */
#define MUTING_US 300000

typedef struct {
    Player *player;
    Result *result;
    double spent_ns;
} Seat;

static void play(Seat *seat, int round)
{
    Timing timing = {NAN, NAN};
    double unit_ns = NAN;
    if (!seat->player->tool->needs || seat->spent_ns <= round * ALLOWANCE_NS) {
        const Load *load = &seat->player->load;
        timing = player_turn(seat->player);
        unit_ns = machine_unit_ns();
        seat->spent_ns += (timing.ns + seat->player->tool->reading_ns) *
                          (double)(load->iterations * load->shape->paths);
    }
    series_add(&seat->result->ns, timing.ns);
    series_add(&seat->result->units, timing.ns / unit_ns);
    series_add(&seat->result->waited_ns, timing.waited_ns);
}

static void shuffle(Seat **order, int n, GRand *random)
{
    for (int i = n - 1; i > 0; i--) {
        const int other = g_rand_int_range(random, 0, i + 1);
        Seat *seat = order[i];
        order[i] = order[other];
        order[other] = seat;
    }
}

static void keep_pace(Player *players, int n_players, const Pace *pace, double last_ns)
{
    const double factor = CLAMP(pace->region_ns / last_ns, 0.5, 2);
    const long size = MAX(lround((double)players[pace->player].load.size * factor), 1);
    for (int i = 0; i < n_players; i++)
        players[i].load.size = size;
}

static void pair_laps_with_rounds(const Player *player, Result *result)
{
    int turn = 1; /* after the one to warm up */
    for (int round = 0; round < result->ns.rounds; round++) {
        const double lap_ns = isnan(result->ns.at[round]) ? NAN : player->tally.lap_ns[turn++];
        if (lap_ns == 0)
            die("%s reported no time for a round", player->tool->name);
        series_add(&result->reported_ns, lap_ns / (double)player->load.iterations);
    }
}

Result *contest_run(Player *players, int n_players, int rounds, const Pace *pace)
{
    g_assert(rounds < MAX_ROUNDS);
    Result *results = g_new0(Result, n_players);
    g_autofree Seat *seats = g_new0(Seat, n_players);
    g_autofree Seat **order = g_new0(Seat *, n_players);
    int n = 0;
    for (int i = 0; i < n_players; i++) {
        if (!players[i].tool)
            continue;
        player_start(&players[i]);
        if (players[i].load.threads == 1)
            machine_pin(players[i].pid);
        player_turn(&players[i]);
        if (players[i].excluded && players[i].tool == &attach_tool)
            g_usleep(MUTING_US);
        seats[n] = (Seat){.player = &players[i], .result = &results[i]};
        order[n] = &seats[n];
        n++;
    }

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    machine_pin(0);
    for (int round = 0; round < rounds; round++) {
        shuffle(order, n, random);
        for (int i = 0; i < n; i++)
            play(order[i], round);
        if (pace)
            keep_pace(players, n_players, pace, results[pace->player].ns.at[round]);
    }
    machine_unpin();

    for (int i = 0; i < n; i++) {
        player_finish(seats[i].player);
        if (seats[i].player->load.shape->has_laps && seats[i].player->tool->read)
            pair_laps_with_rounds(seats[i].player, seats[i].result);
    }
    return results;
}

#include "tests/bench/tally.h"

#include "tests/bench/child.h"
#include "tests/bench/programs/workload.h"

#include <string.h>

void tally_add(Tally *tally, const char *name, long visits, double self_ns)
{
    if (strcmp(name, ROUND) == 0)
        tally->rounds += visits;
    for (int i = 0; tally->load.shape->regions[i]; i++) {
        if (strcmp(name, tally->load.shape->regions[i]) == 0) {
            tally->visits[i] += visits;
            tally->self_ns[i] += self_ns;
        }
    }
}

void tally_add_lap(Tally *tally, long turn, double ns)
{
    if (turn < 0 || turn >= tally->turns)
        die("round %ld was recorded, of %d", turn + 1, tally->turns);
    tally->lap_ns[turn] += ns;
}

static GMatchInfo *first_match(const char *text, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    GMatchInfo *match = NULL;
    g_regex_match(regex, text, 0, &match);
    return match;
}

static double number_in(const GMatchInfo *match, const char *group)
{
    g_autofree char *text = g_match_info_fetch_named(match, group);
    return g_ascii_strtod(text, NULL);
}

void tally_add_matches(Tally *tally, const char *text, const char *pattern)
{
    g_autoptr(GMatchInfo) match = first_match(text, pattern);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch_named(match, "name");
        tally_add(tally, name, (long)number_in(match, "visits"), 0);
    }
}

void tally_add_laps(Tally *tally, const char *text, const char *pattern, double unit_ns)
{
    g_autoptr(GMatchInfo) match = first_match(text, pattern);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL))
        tally_add_lap(tally, (long)number_in(match, "turn"), number_in(match, "time") * unit_ns);
}

static void expect(const char *tool, const char *name, long found, long wanted)
{
    if (found != wanted)
        die("%s counted %ld visits to '%s', not %ld", tool, found, name, wanted);
}

void tally_check(const Tally *tally, const char *tool)
{
    const Shape *shape = tally->load.shape;
    const long rounds = (long)tally->turns * tally->load.threads;
    const long visits = tally->excluded ? 0 : rounds * tally->load.iterations * shape->paths;
    const long names = g_strv_length((char **)shape->regions);
    expect(tool, ROUND, tally->rounds, rounds);
    for (int i = 0; i < names; i++)
        expect(tool, shape->regions[i], tally->visits[i], visits / names);
}

#include "tests/bench/table.h"

#include "tests/bench/machine.h"
#include "tests/bench/settings.h"

#include <math.h>
#include <string.h>

#define OUR_COLUMNS "%-41s %8s %-5s %-13s %-12s %-8s %-7s"
#define RIVAL_COLUMN " %9s"

typedef struct {
    char text[40];
} Cell;

G_GNUC_PRINTF(1, 2) static Cell cell(const char *format, ...)
{
    Cell result;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

static gboolean is_percent(const Row *row)
{
    return strcmp(row->unit, "%") == 0;
}

static Cell number(const Row *row, double value)
{
    const double size = fabs(value);
    const int decimals = size >= 100 ? 0 : size >= 10 ? 1 : size >= 1 || is_percent(row) ? 2 : 3;
    if (isnan(value))
        return cell("?");
    return is_percent(row) ? cell("%+.*f", decimals, value) : cell("%.*f", decimals, value);
}

static Cell spread(const Row *row)
{
    if (isnan(is_percent(row) ? row->ours.margin : row->ours.low))
        return (Cell){""};
    if (is_percent(row))
        return cell("+-%.2f", row->ours.margin);
    return cell("%s-%s", number(row, row->ours.low).text, number(row, row->ours.high).text);
}

static Cell target(Target wanted)
{
    static const char *const signs[] = {
        [AT_MOST] = "<= ", [AT_LEAST] = ">= ", [UNDER] = "< ", [WITHIN] = "+-"};
    return wanted.kind == NO_TARGET ? (Cell){""} : cell("%s%g", signs[wanted.kind], wanted.value);
}

static gboolean meets(Target wanted, double value)
{
    return wanted.kind == AT_LEAST ? value >= wanted.value
           : wanted.kind == UNDER  ? value < wanted.value
                                   : value <= wanted.value;
}

static const char *verdict(const Row *row)
{
    const double value = row->target.kind == WITHIN ? fabs(row->ours.median) : row->ours.median;
    if (row->target.kind == NO_TARGET || isnan(value) || quick)
        return "";
    if (is_percent(row) && meets(row->target, value - row->ours.margin) !=
                               meets(row->target, value + row->ours.margin))
        return "unclear";
    return meets(row->target, value) ? "met" : "MISSED";
}

Figure figure_once(double value)
{
    return (Figure){value, NAN, NAN, NAN};
}

void table_print_head(void)
{
    g_autofree char *machine = machine_describe();
    printf("%s\n\n" OUR_COLUMNS, machine, "case", "cali-bpf", "", "spread", "", "target", "");
    for (Rival rival = 0; rival < N_RIVALS; rival++)
        printf(RIVAL_COLUMN, rival_name(rival));
    putchar('\n');
}

static void print_row(const Row *row, const char *detail)
{
    printf(OUR_COLUMNS, row->label, number(row, row->ours.median).text, row->unit, spread(row).text,
           detail, target(row->target).text, verdict(row));
    for (Rival rival = 0; rival < N_RIVALS; rival++) {
        const Cell figure = number(row, rival_plays(rival) ? row->rivals[rival] : NAN);
        printf(RIVAL_COLUMN, row->applies >> rival & 1 ? figure.text : "-");
    }
    putchar('\n');
}

void table_print(const Row *row, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    print_row(row, detail);
}

void table_print_plain(const Row *row)
{
    print_row(row, "");
}

void table_print_notes(void)
{
    puts("\nFigures are medians of interleaved rounds, and costs are for one region. Nothing is "
         "subtracted, not even the loop.\nA spread is from the 10th to the 90th percentile of the "
         "rounds; +- is the median's 95% confidence interval.\n"
         "unclear: that interval holds the target. -: does not apply. ?: was not measured. Every "
         "recorded count was exact.");
    for (Rival rival = 0; rival < N_RIVALS && !alone; rival++)
        if (!rival_is_installed(rival))
            printf("%s was not found%s.\n", rival_name(rival),
                   rival == CALIPER ? ": set CALIPER_PREFIX" : "");
    if (quick)
        puts("With --quick, work is less than its label says, and no target is judged.");
}

/* The record options that ask for samples. */
#pragma once

#include "loader/tables/options.h"

/* As they were typed. */
typedef struct {
    char *hz, *event, *period, *unwind;
    gboolean off_cpu;
} CbSampleOptions;

#define CB_DEFAULT_SAMPLE_HZ 99

/* Appends GOptionEntries that fill `options`. */
void cb_sample_options_declare(CbSampleOptions *options, GArray *entries);
/* What `record` holds already is a command's default. */
gboolean cb_sample_options_apply(CbSampleOptions *options, CbRecordOptions *record, GError **error);

void cb_sample_options_clear(CbSampleOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbSampleOptions, cb_sample_options_clear)

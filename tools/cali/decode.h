/* From records to a profile. */
#pragma once

#include "loader/base/lines.h"
#include "loader/model/profile.h"
#include "tools/cali/record.h"

/* Reads a recording, or a profile or trace of Caliper's; "-" is standard input. A file that was
 * cut short gives what is whole, and sets the health's `truncated`. A benchmark gives its median
 * run. The caller frees the result. */
CbProfile *cb_profile_read(const char *path, GError **error);

/* The same, telling `progress` how far it is. */
CbProfile *cb_profile_read_watched(const char *path, const CbProgress *progress, GError **error);

/* The same, with all the runs of a benchmark (benchmark.h). */
CbProfile *cb_profile_read_runs(const char *path, const CbProgress *progress, GError **error);

/* cb_profile_read for the text of a file. `name` is for messages. */
CbProfile *cb_profile_parse(const char *name, const char *text, size_t length, GError **error);

/* Makes a profile of records from anywhere. It may be given several recordings, one after another.
 */
typedef struct CbDecoder CbDecoder;

/* `store` has the records' nodes, and must outlive the decoder. */
CbDecoder *cb_decoder_new(CbStore *store);
/* A CbRecordFunc. After a record that makes no sense, it takes no more. */
void cb_decoder_add(const CbRecord *record, void *decoder);
/* Frees the decoder. Gives the profile, or NULL with the complaint about that record. */
CbProfile *cb_decoder_finish(CbDecoder *decoder, GError **error);

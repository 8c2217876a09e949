/* Adiak's values, from the logs that programs keep of them (usdt/adiak.h). */
#pragma once

#include "loader/tables/texts.h"

typedef struct CbAdiakLog CbAdiakLog;

CbAdiakLog *cb_adiak_log_new(void);
void cb_adiak_log_free(CbAdiakLog *log);

/* Takes the entries up to the piece at that address that it has not had yet. */
void cb_adiak_log_take(CbAdiakLog *log, CbTexts *texts, const struct cb_global *event);

/* Makes globals of the latest values, and says which are missing. */
void cb_adiak_log_describe(const CbAdiakLog *log, CbProfile *profile);

/* The program's global attributes. Of values that several threads sent, the latest wins. */
#pragma once

#include "loader/tables/texts.h"

typedef struct CbLatest CbLatest;

/* They are set in `profile`. */
CbLatest *cb_latest_new(CbTexts *texts, CbProfile *profile);
void cb_latest_free(CbLatest *latest);

void cb_latest_take(CbLatest *latest, const struct cb_global *event);

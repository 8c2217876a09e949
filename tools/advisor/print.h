/* Advice for people to read. */
#pragma once

#include "tools/report/format.h"

#include <jansson.h>

/* `advice` is from cb_advisor_advise. Of the options, the width and colour count. */
void cb_advice_print(const json_t *advice, const CbFormatOptions *options, FILE *out);

/* "FILE:LINE: MESSAGE" for one of its "broken_rules". The caller frees it. */
char *cb_broken_rule_text(const json_t *broken);

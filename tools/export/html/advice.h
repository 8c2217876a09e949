/* The advisor's findings for a page. In a build without Lua, the page says that there are none. */
#pragma once

#include "loader/model/profile.h"
#include "tools/html/page.h"

typedef struct CbAdvisor CbAdvisor;

/* `*advisor` is NULL at first. */
void cb_page_advice_add(CbAdvisor **advisor, const CbProfile *profile, const char *file);

/* Frees the advisor. With a NULL page, does only that. */
void cb_page_advice_finish(CbAdvisor *advisor, CbPage *page);

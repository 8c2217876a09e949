/* The files of assets/, as they were at build time. */
#pragma once

extern const char cb_page_body[];
extern const char cb_page_style[];
extern const char cb_page_script[];

#include "tools/html/assets.h"

#define PART(name) ".incbin \"" ASSETS name "\"\n"
#define TEXT(symbol, parts)                                                                        \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol ":\n" parts  \
            ".byte 0\n.popsection")

TEXT(cb_page_body, PART("body.html"));
TEXT(cb_page_style, PART("style.css"));
/* The scripts share one scope, and each uses only those before it. */
TEXT(cb_page_script, PART("data.js") PART("text.js") PART("dom.js") PART("model.js")
                         PART("flame.js") PART("table.js") PART("charts.js") PART("detail.js")
                             PART("timeline.js") PART("notes.js") PART("main.js"));

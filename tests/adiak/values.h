#pragma once

#define LONG_TEXT_BYTES 100000
#define LONG_TEXT_AT(i) ((char)('a' + (i) % 23))
#define LAST_STEP 100000
#define MANY_VALUES 2000 /* more than a process has attributes */

void use_adiak(const char *step);

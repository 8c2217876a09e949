/* How a report should look where it is going. */
#pragma once

#include "tools/report/format.h"

CbFormatOptions cb_describe_terminal(int fd);
/* The same but for the character set, and with no allocation. */
CbFormatOptions cb_measure_terminal(int fd);

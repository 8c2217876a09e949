/* How a report should look where it is going. */
#pragma once

#include "tools/report/format.h"

CbFormatOptions cb_describe_terminal(int fd);

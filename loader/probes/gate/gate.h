#pragma once

/* The gate's abstract socket has this before the name in CALI_ABI_RECORDER_VARIABLE. */
#define CB_GATE_PREFIX "gate-"

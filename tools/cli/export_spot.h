/* Recordings as the file that the recipe spot would have written. */
#pragma once

#include "tools/export/export.h"

CbExportWrite cb_export_spot;

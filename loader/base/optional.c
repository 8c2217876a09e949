#include "loader/base/optional.h"

#include "loader/base/error.h"

const CbOptionalInfo cb_optional[CB_N_OPTIONAL] = {
#define FEATURE(name, what, reason) {what, reason},
#include "features.inc"
};

gboolean cb_is_built(CbOptional feature, GError **error)
{
    const CbOptionalInfo *info = &cb_optional[feature];
    return !*info->why_left_out ||
           cb_fail(error, "this cali-bpf was built without %s; %s", info->what, info->why_left_out);
}

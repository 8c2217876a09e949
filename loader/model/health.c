#include "loader/model/health.h"

const CbLossInfo cb_loss_table[CB_N_LOSSES] = {
#define LOSS(id, name, lack, ...) {name, CB_LACKS_##lack, __VA_ARGS__},
#include "loader/model/losses.def"
};

uint64_t cb_health_lost_marks(const CbHealth *health)
{
    uint64_t lost = 0;
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++)
        lost += cb_loss_table[loss].lack == CB_LACKS_MARKS ? health->losses[loss] : 0;
    return lost;
}

CbLoss cb_health_first_shortfall(const CbHealth *health)
{
    CbLoss loss = 0;
    while (loss < CB_N_LOSSES &&
           (health->losses[loss] == 0 || cb_loss_table[loss].lack == CB_LACKS_DETAIL))
        loss++;
    return loss;
}

gboolean cb_health_is_complete(const CbHealth *health)
{
    return health->complete && !health->truncated &&
           cb_health_first_shortfall(health) == CB_N_LOSSES;
}

gboolean cb_health_is_sound(const CbHealth *health)
{
    gboolean sound = cb_health_is_complete(health) && health->mismatched_ends == 0;
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++)
        sound &= health->losses[loss] == 0;
    return sound;
}

gboolean cb_health_is_checkpoint(const CbHealth *health)
{
    return !health->complete && !health->truncated;
}

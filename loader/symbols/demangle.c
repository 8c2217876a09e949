#include "loader/symbols/demangle.h"

#ifdef CALI_BPF_DEMANGLE
#include <demangle.h>
#endif

char *cb_demangle(const char *symbol, G_GNUC_UNUSED gboolean with_parameters)
{
#ifdef CALI_BPF_DEMANGLE
    char *name =
        cplus_demangle(symbol, DMGL_AUTO | DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0));
    if (name)
        return name;
#endif
    return g_strdup(symbol);
}

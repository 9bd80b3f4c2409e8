/* The error domain of the format. */
#include "hipo/error.h"

GQuark hipo_error_quark(void)
{
    return g_quark_from_static_string("hipo-error");
}

gboolean hipo_error_is_damage(const GError *error)
{
    return error->domain == HIPO_ERROR && error->code <= HIPO_ERROR_DAMAGED;
}

gboolean hipo_error_pass_on(GError **error, GError **fault)
{
    g_propagate_error(error, g_steal_pointer(fault));
    return FALSE;
}

void hipo_error_set_hipo3(GError **error, const char *sign)
{
    g_set_error(error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
                "this is a HIPO 3 file (%s); convert it to HIPO 4 or later", sign);
}

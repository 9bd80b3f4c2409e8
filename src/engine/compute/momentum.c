/* The formulas for a momentum in spherical coordinates. */
#include "engine/compute/momentum.h"

#include <math.h>
#include <string.h>

void momentum_compute(FormulaKind kind, const double *x, const double *y, const double *z,
                      gsize count, guint8 *out)
{
    for (gsize i = 0; i < count; i++) {
        double across = x[i] * x[i] + y[i] * y[i];
        float value = (float)(kind == FORMULA_P       ? sqrt(across + z[i] * z[i])
                              : kind == FORMULA_THETA ? atan2(sqrt(across), z[i])
                                                      : atan2(y[i], x[i]));
        memcpy(out + i * sizeof value, &value, sizeof value);
    }
}

/* A particle's p, theta and phi, computed in double precision. */
#pragma once

#include "engine/compute/formula.h"

/* Writes count values of float32 to out, which need not be aligned. phi needs no z. */
void momentum_compute(FormulaKind kind, const double *x, const double *y, const double *z,
                      gsize count, guint8 *out);

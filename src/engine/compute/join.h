/* Dictionaries in which the particle banks have joined columns, after those that they had. Banks
 * and columns keep their indexes. docs/joins.md has the rules. */
#pragma once

#include "engine/compute/formula.h"

typedef struct {
    HipoDictionary *banks;
    GPtrArray *formulas; /* those that the new columns point to */
} Joined;

void joined_clear(Joined *joined);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Joined, joined_clear)

typedef struct {
    const char *name;
    const HipoSchema *bank;
    GArray *comparisons; /* on its rows */
} Join;

/* Makes one join or, with NULL, all of @joined that the dictionary has the banks and columns for.
 * The formulas of columns that were joined before must outlive the result. */
gboolean join_banks(const HipoDictionary *banks, const Join *join, Joined *joined, GError **error);

/* The index of a bank's first column of this name, or NO_COLUMN. */
guint join_find_column(const HipoSchema *bank, const char *name);

/* Which of these banks the pindex of a bank points into, or NULL. */
const HipoSchema *join_particles_of(const HipoDictionary *banks, const HipoSchema *bank);

/* Whether @joined can add columns to this bank. RICH::Particle has a pindex, so it is not one. */
gboolean join_is_particle_bank(const HipoSchema *bank);

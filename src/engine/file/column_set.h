/* A set of columns from any banks of one dictionary, in the order in which the banks came. */
#pragma once

#include "engine/memory/block.h"

typedef struct {
    const HipoSchema *bank;
    guint8 parts[]; /* a flag for each part of its blocks; that of the offsets is set */
} BankParts;

typedef struct {
    GPtrArray *banks; /* BankParts */
    GHashTable *by_bank;
} ColumnSet;

ColumnSet *column_set_new(void);
void column_set_free(ColumnSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ColumnSet, column_set_free)

/* Adds a part, and with it the bank's offsets. Returns whether it was new. In place of a joined
 * column it adds the stored ones that it draws on, perhaps of a dictionary that this one narrows.
 */
gboolean column_set_add(ColumnSet *set, const HipoSchema *bank, guint part);
/* Removes a part, and with the offsets the whole bank. Returns whether it was there. */
gboolean column_set_remove(ColumnSet *set, const HipoSchema *bank, guint part);
void column_set_add_bank(ColumnSet *set, const HipoSchema *bank);

/* Like those, but a joined column stays what it is. Such a set is not for a request. */
gboolean column_set_choose(ColumnSet *set, const HipoSchema *bank, guint part);
void column_set_choose_bank(ColumnSet *set, const HipoSchema *bank);

void column_set_merge(ColumnSet *set, const ColumnSet *other);
/* Removes the other set's columns, but not the offsets of their banks. */
void column_set_subtract(ColumnSet *set, const ColumnSet *other);

gboolean column_set_contains(const ColumnSet *set, const ColumnSet *other);

static inline const BankParts *column_set_at(const ColumnSet *set, guint index)
{
    return set->banks->pdata[index];
}

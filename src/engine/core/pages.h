/* Large memory straight from the kernel: it leaves the resident size the moment it is unmapped. */
#pragma once

#include <glib.h>

#define HUGE_PAGE ((gsize)2 << 20)
#define PAGES_UNIT ((gsize)64 << 10) /* a multiple of every page size */

static inline gsize round_up(gsize size, gsize unit)
{
    return (size + unit - 1) / unit * unit;
}

/* size is a multiple of PAGES_UNIT. Both fail with a message that names memory=. */
guint8 *pages_map(gsize size, GError **error);
guint8 *pages_map_huge(gsize size, GError **error);

/* Keeps the pages that are there already. On failure they are unmapped. */
guint8 *pages_resize(guint8 *pages, gsize old_size, gsize size, GError **error);

/* Has the kernel provide these bytes with one call, which is cheaper than a fault for each page. */
void pages_populate(guint8 *bytes, gsize length);

void pages_unmap(guint8 *pages, gsize size);

/* Tells AddressSanitizer, if the build has it, that these bytes are out of bounds, or no longer. */
void pages_poison(guint8 *bytes, gsize length);
void pages_unpoison(guint8 *bytes, gsize length);

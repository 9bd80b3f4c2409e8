/* Joins the short runs that each event holds of a column. Events are prefetched, and a short run is
 * copied without a call, into space that has slack. */
#include "hipo/record/layout.h"

#include <string.h>

#include "hipo/bytes.h"

#define BATCH_COLUMNS 32 /* written side by side; more would crowd each other out of the cache */
#define PREFETCH_EVENTS 8
#define PREFETCH_BYTES 512
#define CACHE_LINE 64
#define LONG_RUN 512
#define COPY_STEP 32
G_STATIC_ASSERT(COPY_STEP <= HIPO_SLACK);

typedef struct {
    guint8 *destination;
    gsize start; /* the widths of the columns before it */
    gsize width;
} Target;

/* Most runs are a few values long, and for those a call to memcpy costs more than the copy. */
static inline void copy_run(guint8 *to, const guint8 *from, gsize length)
{
    if (length > LONG_RUN) {
        memcpy(to, from, length);
        return;
    }
    gsize done = 0;
    do {
        memcpy(to + done, from + done, COPY_STEP);
        done += COPY_STEP;
    } while (done < length);
}

/* GCC takes a function that only prefetches for one without effect, and drops calls to it. */
__attribute__((always_inline)) static inline void
prefetch_event(const HipoPayloads *payloads, guint32 event, gsize start, gsize span)
{
    gsize rows = payloads->offsets[event + 1] - payloads->offsets[event];
    const guint8 *first = payloads->base + payloads->positions[event] + rows * start;
    gsize length = MIN(rows * span, PREFETCH_BYTES);
    for (gsize done = 0; done < length; done += CACHE_LINE)
        __builtin_prefetch(first + done, 0, HIPO_TO_L2);
}

static void gather_batch(HipoPayloads payloads, gsize row_width, const Target *targets, guint count)
{
    gsize span = targets[count - 1].start + targets[count - 1].width - targets[0].start;
    for (guint32 event = 0; event < payloads.events; event++) {
        if (payloads.positions && event + PREFETCH_EVENTS < payloads.events)
            prefetch_event(&payloads, event + PREFETCH_EVENTS, targets[0].start, span);
        gsize first = payloads.offsets[event];
        gsize rows = payloads.offsets[event + 1] - first;
        if (rows == 0)
            continue;
        const guint8 *payload =
            payloads.base + (payloads.positions ? payloads.positions[event] : first * row_width);
        for (guint i = 0; i < count; i++) {
            Target target = targets[i];
            copy_run(target.destination + first * target.width, payload + rows * target.start,
                     rows * target.width);
        }
    }
}

void hipo_gather(const HipoPayloads *payloads, const HipoSchema *schema, guint8 *const *columns)
{
    Target targets[BATCH_COLUMNS];
    guint count = 0;
    gsize start = 0;
    for (guint c = 0; c < schema->n_columns; c++) {
        if (columns[c])
            targets[count++] = (Target){columns[c], start, schema->columns[c].width};
        start += schema->columns[c].width;
        if (count == BATCH_COLUMNS || (count > 0 && c + 1 == schema->n_columns)) {
            gather_batch(*payloads, schema->row_width, targets, count);
            count = 0;
        }
    }
}

void hipo_swap_values(guint8 *values, gsize length, gsize size)
{
    for (gsize at = 0; at < length; at += size) {
        for (gsize low = at, high = at + size - 1; low < high; low++, high--) {
            guint8 byte = values[low];
            values[low] = values[high];
            values[high] = byte;
        }
    }
}

void hipo_swap_columns(const HipoSchema *schema, guint32 rows, guint8 *const *columns)
{
    for (guint c = 0; c < schema->n_columns; c++) {
        const HipoColumn *column = &schema->columns[c];
        if (columns[c])
            hipo_swap_values(columns[c], (gsize)rows * column->width, hipo_type_size(column->type));
    }
}

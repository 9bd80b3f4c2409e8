/* Which calls get a thread, and which are parked. It has no lock and no clock: its owner has both.
 *
 * Each kind of work has threads of its own, so a crowd that waits for passes holds up neither a
 * listing nor a read. One file, and for names one folder, gets only a part of them, since a thread
 * that hangs in the source cannot be taken back. Slow calls leave some for those that have just
 * come. And where nothing moves, the youngest call has to yield to a parked one, for turns that
 * grow longer each time; the older ones run on undisturbed. */
#pragma once

#include <glib.h>

/* The threads that it usually has, and the fewest that it needs. Any beyond the usual serve reads.
 */
#define ADMISSION_USUAL_THREADS 40
#define ADMISSION_LEAST_THREADS 6

typedef enum {
    WORK_NAMES, /* may ask the source about a name, or open a file there */
    WORK_PASSES,
    WORK_READS,
    N_WORKS,
} Work;

typedef struct Admission Admission;

/* A call's standing. Its owner sets the first four fields and clears the rest. */
typedef struct {
    Work work;
    guint64 file; /* any numbers that tell them apart */
    guint64 folder;
    gpointer data;

    gboolean is_running;
    gboolean must_yield;
    gboolean is_slow;
    gint64 since;  /* when it was parked, started or told to yield */
    gint64 served; /* in earlier turns */
    gint64 progressed;
    struct Group *file_group;
    struct Group *folder_group;
    GList link;
} Ticket;

Admission *admission_new(guint threads);
void admission_free(Admission *admission);

/* Returns whether the call is to run now. If not, it is parked. */
gboolean admission_enter(Admission *admission, Ticket *ticket, gint64 now);

/* For a call that has ended, or a parked one that is given up. */
void admission_leave(Admission *admission, Ticket *ticket, gint64 now);

/* Parks a call that has yielded. Work on names has then proved slow, and counts as a pass. */
void admission_park(Admission *admission, Ticket *ticket, gint64 now);

/* A parked call that may run, or NULL. */
Ticket *admission_peek(Admission *admission, gint64 now);
void admission_start(Admission *admission, Ticket *ticket, gint64 now);

/* Another running call that must yield, or NULL. */
Ticket *admission_choose_to_yield(Admission *admission, gint64 now);

void admission_note_progress(Admission *admission, Ticket *ticket, gint64 now);

/* When the call came or last got something; for one that is parked, those ahead of it. */
gint64 admission_last_progress(const Admission *admission, const Ticket *ticket);

/* What surrounds the data records of a new HIPO file: its header, dictionary and trailer. */
#pragma once

#include "engine/dataset/whole_events.h"
#include "view/hipo/wire.h"

/* Its fields are for reading. */
typedef struct {
    const WholeEvents *whole; /* until it is finished */
    gboolean compress;
    const File *first_file; /* that gave events, whose config and tag names it has */
    const File *last_file;
    const File *differing; /* the first that has others; or NULL */
    GBytes *preamble;
    GArray *records;   /* WireRecord */
    GArray *positions; /* guint64: of each record, and then of the trailer */
    GBytes *trailer;
} Frame;

Frame *frame_new(const WholeEvents *whole, gboolean compress);
void frame_free(Frame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Frame, frame_free)

/* Call this with each batch's file, before its events are in a record. */
gboolean frame_note_file(Frame *frame, const File *file, GError **error);

/* Where the next record goes, or at the end the trailer. */
guint64 frame_end(const Frame *frame);
gboolean frame_add_record(Frame *frame, const WireRecord *record, GError **error);

/* Makes the trailer. */
gboolean frame_finish(Frame *frame, GError **error);

/* The bytes before the first record, once it is finished. */
void frame_put_head(const Frame *frame, Range *range);

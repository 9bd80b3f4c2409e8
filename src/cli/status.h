/* Exit statuses, and the errors that carry them. Scripts rely on the numbers. */
#pragma once

#include <glib.h>

typedef enum {
    STATUS_OK = 0,
    STATUS_FAULTS = 1,     /* --check or --index met a fault */
    STATUS_USAGE = 2,      /* bad arguments or options */
    STATUS_SOURCE = 3,     /* the source is missing or cannot be read */
    STATUS_FORMAT = 4,     /* it is no HIPO file that hipofs can open */
    STATUS_MOUNTPOINT = 5, /* the mountpoint cannot be used */
    STATUS_FUSE = 6,       /* FUSE is missing, or refuses the mount */
    STATUS_MOUNTED = 7,    /* this source is mounted there already */
    STATUS_USER = 8,       /* setuid= cannot be obeyed */
    STATUS_BROKEN = 9,     /* the daemon died, or the system denied it a resource */
    STATUS_NO_PATH = 10,   /* a PATH or PATTERN names no file of the tree */
    STATUS_OUTPUT = 11,    /* --cat or --export cannot write */
    STATUS_UNSOUND = 12,   /* COMMAND ended well, but was not given all its data right */
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL = 128, /* plus the signal's number */
} Status;

#define STATUS_LIST_ADVICE "for a text file that names HIPO files, add '-o list'"

/* The code of such an error is a Status. */
#define STATUS_ERROR (status_error_quark())
GQuark status_error_quark(void);

/* Sets a STATUS_ERROR, and returns FALSE. */
gboolean status_fail(GError **error, Status status, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Logs an error of any layer as one line, with advice, and returns the status that goes with it. */
Status status_report(const GError *error);

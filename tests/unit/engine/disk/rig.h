/* A scratch cache for the disk cache's tests, with entries whose bytes follow from their keys. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/disk/disk.h"

#define KIB ((guint64)1 << 10)
#define MIB ((guint64)1 << 20)
#define GIB ((guint64)1 << 30)

/* Entries have this many parts, and a mask has a bit for each. */
#define PARTS 12
#define ALL_PARTS ((1U << PARTS) - 1)

/* The state of such a test is the path of an empty directory. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

void rig_remove_tree(const char *path);
Disk *rig_disk(const char *directory);
Digest rig_version(guint number);
char *rig_root(const char *directory);
char *rig_version_path(const char *directory, guint version);

/* The records from first up to end of one content, each with the parts in mask, of length bytes. */
typedef struct {
    guint version;
    DiskKind kind;
    guint32 content;
    guint32 first;
    guint32 end;
    guint mask;
    guint32 length;
} Batch;

Batch rig_columns(guint version, guint32 records, guint mask, guint32 length);
Batch rig_index(guint version, guint32 records, guint32 length);

void rig_add(DiskWriter *writer, Batch batch);

/* Writes one segment, which must succeed, and returns the bytes written. */
guint64 rig_write(Disk *disk, Batch batch);

/* How many of the records can be read. A wrong byte ends the program, from any thread. */
guint rig_read(Disk *disk, Batch batch);

/* The paths of all files below a directory, and the sum of their sizes. */
GPtrArray *rig_files(const char *directory);
guint rig_count_files(const char *directory);
guint64 rig_bytes(const char *directory);
char *rig_only_file(const char *directory, guint version);

void rig_age(const char *path, int seconds);

/* What the filesystems seem to be. By default all is one empty local disk of 1 TiB. */
typedef struct {
    gboolean network;  /* all is NFS, which has no unnamed files, but for the next two */
    const char *local; /* a directory on a local disk; its files take space */
    const char *tmpfs;
    guint64 size;
    guint64 taken; /* by others */
} RigMachine;

void rig_pretend(RigMachine machine);

void rig_write_habits(Disk *disk, const char *text);

/* Open files and directories. All functions may be called from any thread. */
#pragma once

#include "fs/call.h"
#include "fs/guesses.h"
#include "view/view.h"

typedef struct OpenFiles OpenFiles;

typedef struct {
    Engine *engine;
    View *view;         /* or NULL, if the content is bytes */
    guint64 size;       /* of the view */
    gboolean is_direct; /* direct.h has chosen direct I/O for it */
    gint failure;       /* atomic: the errno value of a failed read, which later reads repeat */
    gint interrupted;   /* atomic: when a signal last cut off a read, or 0 */

    GMutex lock;   /* guards the rest */
    GBytes *bytes; /* without a view, all the content: a listing, or a report such as .stats.json */
    gboolean was_read;
    Guesses guesses;
} OpenFile;

OpenFiles *open_files_new(Engine *engine);
void open_files_free(OpenFiles *files);

void open_file_release(OpenFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OpenFile, open_file_release)

/* Takes over bytes. */
void open_file_set_bytes(OpenFile *file, GBytes *bytes);

/* Answers a read from the file's bytes. */
void open_file_reply_bytes(OpenFile *file, fuse_req_t request, size_t size, off_t position);

/* A call that opens a file or directory. opening_begin() gives it an empty OpenFile for its work to
 * fill. The next two are the reply and the clear of its CallType. */
typedef struct {
    Call call;
    OpenFile *file;
    struct fuse_file_info info;
    OpenFiles *files;
} Opening;

void opening_begin(Call *call, OpenFiles *files, const struct fuse_file_info *info);
void opening_reply(Call *call, fuse_req_t request);
void opening_clear(Call *call);

void open_files_close(OpenFiles *files, const struct fuse_file_info *info);

/* The file behind a handle of the kernel's, for open_file_release(). */
OpenFile *open_files_get(OpenFiles *files, const struct fuse_file_info *info);

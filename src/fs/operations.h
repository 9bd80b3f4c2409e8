/* The FUSE operations, and what they share. */
#pragma once

#include "fs/direct.h"
#include "fs/fs.h"
#include "fs/maps.h"
#include "fs/open_files.h"

/* Immutable after fs_start(). */
struct Fs {
    Direct direct; /* atomic; direct_negotiate() needs it first */
    Tree *tree;
    gboolean shared;
    uid_t uid;
    gid_t gid;
    Calls *calls;
    Nodes *nodes;
    OpenFiles *files;
    Maps maps; /* atomic */
};

/* call_new(), for an inode that the kernel has named. */
gpointer op_call_new(const CallType *type, fuse_req_t request, fuse_ino_t id);

void op_lookup(fuse_req_t request, fuse_ino_t parent, const char *name);
void op_forget(fuse_req_t request, fuse_ino_t id, uint64_t count);
void op_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);
void op_access(fuse_req_t request, fuse_ino_t id, int mask);

void op_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);
void op_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t position,
             struct fuse_file_info *info);
void op_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);
void op_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);

void op_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);
void op_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t position,
                struct fuse_file_info *info);

/* The disk cache's directories: ROOT/VERSION/NAME.SUFFIX. */
#include "engine/disk/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define DIGEST_DIGITS 32

/* Another daemon may remove a version's directory while it is still empty. */
#define ATTEMPTS 3

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

typedef struct {
    char text[DIGEST_DIGITS + 16];
} FileName;

static const char *suffix_of(const DiskFile *file)
{
    if (file->temporary)
        return ".tmp";
    return file->kind == DISK_INDEX ? ".index" : ".columns";
}

static FileName name_of(const DiskFile *file)
{
    FileName name;
    g_snprintf(name.text, sizeof name.text, "%s%s", digest_text(&file->name).text, suffix_of(file));
    return name;
}

/* Returns what follows the digest at the start of text, or NULL. */
static const char *parse_digest(const char *text, Digest *digest)
{
    if (strspn(text, "0123456789abcdef") != DIGEST_DIGITS)
        return NULL;
    *digest = (Digest){0};
    for (guint i = 0; i < DIGEST_DIGITS; i++) {
        guint64 *half = i < DIGEST_DIGITS / 2 ? &digest->high : &digest->low;
        *half = *half << 4 | (guint64)g_ascii_xdigit_value(text[i]);
    }
    return text + DIGEST_DIGITS;
}

static gboolean parse_name(const char *name, DiskFile *file)
{
    const char *suffix = parse_digest(name, &file->name);
    if (!suffix)
        return FALSE;
    file->temporary = g_str_equal(suffix, ".tmp");
    file->kind = g_str_equal(suffix, ".index") ? DISK_INDEX : DISK_COLUMNS;
    return g_str_equal(suffix, suffix_of(file));
}

int disk_directory_open_private(int parent, const char *name, mode_t type)
{
    int fd = openat(parent, name,
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC |
                        (type == S_IFDIR ? O_DIRECTORY : 0));
    if (fd < 0)
        return -1;
    struct stat info;
    if (fstat(fd, &info) == 0 && (info.st_mode & S_IFMT) == type && info.st_uid == geteuid() &&
        !(info.st_mode & (S_IWGRP | S_IWOTH)))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

int disk_directory_open_root(const char *root, gboolean create)
{
    int fd = disk_directory_open_private(AT_FDCWD, root, S_IFDIR);
    if (fd < 0 && errno == ENOENT && create && g_mkdir_with_parents(root, 0700) == 0)
        return disk_directory_open_private(AT_FDCWD, root, S_IFDIR);
    return fd;
}

static int open_version(int root, const Digest *version, gboolean create)
{
    if (root < 0)
        return -1;
    DigestText name = digest_text(version);
    if (create && mkdirat(root, name.text, 0700) != 0 && errno != EEXIST)
        return -1;
    return disk_directory_open_private(root, name.text, S_IFDIR);
}

int disk_directory_open(const char *root, const DiskFile *file)
{
    g_autofree char *path =
        g_strjoin("/", root, digest_text(&file->version).text, name_of(file).text, NULL);
    return disk_directory_open_private(AT_FDCWD, path, S_IFREG);
}

int disk_directory_create(const char *root, DiskFile *file)
{
    g_auto(DiskFd) top = disk_directory_open_root(root, TRUE);
    if (top < 0)
        return -1;
    int fd = openat(top, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    file->temporary = fd < 0;
    for (guint attempt = 0; fd < 0 && attempt < ATTEMPTS; attempt++) {
        g_auto(DiskFd) parent = open_version(top, &file->version, TRUE);
        if (parent >= 0)
            fd = openat(parent, name_of(file).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    return fd;
}

/* A file that has the name already should have the same content. It is replaced all the same, since
 * it may be one that cannot be read. */
static gboolean link_unnamed(int root, int fd, const DiskFile *to)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    for (guint attempt = 0; attempt < ATTEMPTS; attempt++) {
        g_auto(DiskFd) parent = open_version(root, &to->version, TRUE);
        if (parent < 0)
            continue;
        unlinkat(parent, name_of(to).text, 0);
        if (linkat(AT_FDCWD, path, parent, name_of(to).text, AT_SYMLINK_FOLLOW) == 0 ||
            errno == EEXIST)
            return TRUE;
    }
    return FALSE;
}

static gboolean rename_temporary(int root, const DiskFile *from, const DiskFile *to)
{
    g_auto(DiskFd) parent = open_version(root, &from->version, FALSE);
    return parent >= 0 && renameat(parent, name_of(from).text, parent, name_of(to).text) == 0;
}

gboolean disk_directory_publish(const char *root, int fd, const DiskFile *from, const DiskFile *to)
{
    g_auto(DiskFd) top = disk_directory_open_root(root, FALSE);
    if (!from->temporary) {
        g_auto(DiskFd) unnamed = fd;
        return to && link_unnamed(top, unnamed, to);
    }
    /* NFS reports a full disk only when the file is closed. */
    if (close(fd) == 0 && to && rename_temporary(top, from, to))
        return TRUE;
    int failure = errno;
    disk_directory_remove(root, from);
    errno = failure;
    return FALSE;
}

gboolean disk_directory_remove(const char *root, const DiskFile *file)
{
    g_auto(DiskFd) top = disk_directory_open_root(root, FALSE);
    if (top < 0)
        return errno == ENOENT;
    g_auto(DiskFd) parent = open_version(top, &file->version, FALSE);
    if (parent < 0)
        return errno == ENOENT || errno == EPERM;
    if (unlinkat(parent, name_of(file).text, 0) != 0 && errno != ENOENT)
        return FALSE;
    unlinkat(top, digest_text(&file->version).text, AT_REMOVEDIR);
    return TRUE;
}

/* Takes over the descriptor, which may be -1. */
static DIR *dir_of(int fd)
{
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !dir)
        close(fd);
    return dir;
}

GArray *disk_directory_list(const char *root, const Digest *version, DiskKind kind)
{
    GArray *files = g_array_new(FALSE, FALSE, sizeof(DiskFile));
    g_auto(DiskFd) top = disk_directory_open_root(root, FALSE);
    g_autoptr(DIR) dir = dir_of(open_version(top, version, FALSE));
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        DiskFile file = {.version = *version};
        if (parse_name(entry->d_name, &file) && file.kind == kind && !file.temporary)
            g_array_append_val(files, file);
    }
    return files;
}

static void scan_version(int root, const Digest *version, GArray *files)
{
    guint before = files->len;
    g_autoptr(DIR) dir = dir_of(open_version(root, version, FALSE));
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        DiskFileStat found = {.file.version = *version};
        struct stat info;
        if (!parse_name(entry->d_name, &found.file) ||
            fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(info.st_mode))
            continue;
        found.size = (guint64)info.st_size;
        found.used = CLAMP(info.st_mtim.tv_sec, 0, (gint64)G_MAXUINT32) * G_USEC_PER_SEC +
                     info.st_mtim.tv_nsec / 1000;
        g_array_append_val(files, found);
    }
    if (dir && files->len == before)
        unlinkat(root, digest_text(version).text, AT_REMOVEDIR);
}

GArray *disk_directory_scan(const char *root)
{
    GArray *files = g_array_new(FALSE, FALSE, sizeof(DiskFileStat));
    g_autoptr(DIR) top = dir_of(disk_directory_open_root(root, FALSE));
    for (const struct dirent *entry; top && (entry = readdir(top));) {
        Digest version;
        const char *rest = parse_digest(entry->d_name, &version);
        if (rest && !*rest)
            scan_version(dirfd(top), &version, files);
    }
    return files;
}

/* The access check of acl(5), for a daemon that cannot leave it to the kernel. */
#include "source/local/acl.h"

#include <errno.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "source/backend.h"
#include "source/local/resolver.h"

/* Filesystems that are not part of Linux itself, or missing from older headers. */
#define MAGIC_BEEGFS 0x19830326
#define MAGIC_CEPH 0x00c36400
#define MAGIC_LUSTRE 0x0bd00bd0
#define MAGIC_ZFS 0x2fc12fc1

typedef struct posix_acl_xattr_entry AclEntry;

typedef struct {
    struct posix_acl_xattr_header header;
    AclEntry entries[XATTR_SIZE_MAX / sizeof(AclEntry)];
} AclAttribute;

/* FUSE, AFS, SMB and GPFS are among those that have rules of their own. */
static gboolean follows_posix(guint32 type)
{
    static const guint32 types[] = {
        AUTOFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,     EROFS_SUPER_MAGIC_V1,
        EXT4_SUPER_MAGIC,   F2FS_SUPER_MAGIC,      MAGIC_BEEGFS,
        MAGIC_CEPH,         MAGIC_LUSTRE,          MAGIC_ZFS,
        NFS_SUPER_MAGIC,    OVERLAYFS_SUPER_MAGIC, RAMFS_MAGIC,
        SQUASHFS_MAGIC,     TMPFS_MAGIC,           XFS_SUPER_MAGIC,
    };
    for (gsize i = 0; i < G_N_ELEMENTS(types); i++)
        if (types[i] == type)
            return TRUE;
    return FALSE;
}

/* Returns the number of entries: 0 where the mode says all, -1 where the rules are unknown. */
static gssize read_acl(int descriptor, AclAttribute *acl)
{
    struct statfs filesystem;
    if (fstatfs(descriptor, &filesystem) != 0 || !follows_posix((guint32)filesystem.f_type))
        return -1;

    /* fgetxattr() refuses an O_PATH descriptor. */
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", descriptor);
    if (getxattr(path, "system.nfs4_acl", NULL, 0) >= 0 || (errno != ENODATA && errno != ENOTSUP))
        return -1;

    gssize size = getxattr(path, "system.posix_acl_access", acl, XATTR_SIZE_MAX);
    if (size < 0) {
        /* An NFS server may enforce ACLs that it does not show. */
        gboolean has_none =
            errno == ENODATA || (errno == ENOTSUP && filesystem.f_type != NFS_SUPER_MAGIC);
        return has_none ? 0 : -1;
    }
    if ((gsize)size < sizeof acl->header || acl->header.a_version != POSIX_ACL_XATTR_VERSION)
        return -1;
    return (gssize)(((gsize)size - sizeof acl->header) / sizeof(AclEntry));
}

static gboolean is_known_member(const SourceUser *user, gid_t group)
{
    for (int i = 0; i < user->n_groups; i++)
        if (user->groups[i] == group)
            return TRUE;
    return user->gid == group;
}

/* For all but the owner. The group bits of the mode are the ACL's mask. */
static gboolean entries_allow(const AclEntry *entries, gsize count, const struct statx *status,
                              const SourceUser *user, guint access)
{
    guint mask = (status->stx_mode & S_IRWXG) >> 3;
    gboolean group_allows = FALSE;
    gboolean group_may_deny = FALSE;
    for (const AclEntry *entry = entries; entry < entries + count; entry++) {
        gboolean allows = (entry->e_perm & mask & access) != 0;
        if (entry->e_tag == ACL_USER && entry->e_id == user->uid)
            return allows;
        if (entry->e_tag != ACL_GROUP && entry->e_tag != ACL_GROUP_OBJ)
            continue;
        gid_t group = entry->e_tag == ACL_GROUP ? entry->e_id : status->stx_gid;
        gboolean member = is_known_member(user, group);
        group_allows |= allows && member;
        group_may_deny |= !allows && (member || user->n_groups < 0);
    }
    return group_allows || (!group_may_deny && (status->stx_mode & access) != 0);
}

static gboolean rules_allow(const AclEntry *entries, gsize count, const struct statx *status,
                            const SourceUser *user, guint access)
{
    if (user->uid == status->stx_uid)
        return (status->stx_mode & (access << 6)) != 0;
    if (count > 0)
        return entries_allow(entries, count, status, user, access);
    const AclEntry owning_group = {.e_tag = ACL_GROUP_OBJ, .e_perm = ACL_READ | ACL_EXECUTE};
    return entries_allow(&owning_group, 1, status, user, access);
}

gboolean acl_check(int descriptor, const SourceUser *user, guint access, GError **error)
{
    struct statx status;
    if (!resolver_examine(descriptor, &status, error))
        return FALSE;
    g_autofree AclAttribute *acl = g_new(AclAttribute, 1);
    gssize count = read_acl(descriptor, acl);
    if (count < 0)
        return source_refuse(error, EACCES,
                             "only a daemon that runs as root can judge rights on this filesystem");
    return rules_allow(acl->entries, (gsize)count, &status, user, access) ||
           source_fail(error, EACCES);
}

/* Changes the process's user and groups. */
#include "cli/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/status.h"

static const struct passwd *find_user(const char *name)
{
    const struct passwd *user = getpwnam(name);
    guint64 number = 0;
    if (!user && g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32 - 1, &number, NULL))
        return getpwuid((uid_t)number);
    return user;
}

gboolean user_assume(const char *name, GError **error)
{
    if (!name)
        return TRUE;
    const struct passwd *user = find_user(name);
    if (!user)
        return status_fail(error, STATUS_USER, "setuid=%s: no such user; create it first", name);
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    if (uid == geteuid())
        return TRUE;

    /* The default cache and the AWS credentials are to be the user's, not root's. */
    g_autofree char *login = g_strdup(user->pw_name);
    g_setenv("HOME", user->pw_dir, TRUE);
    g_setenv("USER", login, TRUE);
    g_setenv("LOGNAME", login, TRUE);
    g_unsetenv("XDG_CACHE_HOME");

    if (initgroups(login, gid) != 0 || setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, 0) != 0)
        return status_fail(error, STATUS_USER, "setuid=%s: %s; only root can use this option", name,
                           g_strerror(errno));
    return TRUE;
}

void user_borrow_root(void)
{
    /* The C library's call would change all threads. Without a way back, this one fails. */
    (void)syscall(SYS_setresuid, -1, 0, -1);
}

void user_drop_root(void)
{
    uid_t uid = getuid();
    if (setresuid(uid, uid, uid) != 0)
        g_error("cannot give up root: %s", g_strerror(errno));
}

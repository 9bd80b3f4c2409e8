/* setuid=: becoming another user, with a way back to root for the mount call alone. */
#pragma once

#include <glib.h>

/* Takes on the ids, the groups and the home of the user with this name or number; only the saved
 * user id stays root's. Call this before any thread starts. With NULL it does nothing. */
gboolean user_assume(const char *name, GError **error);

/* Makes the calling thread, and no other, act as root again if user_assume() left a way back. */
void user_borrow_root(void);

/* Makes the real user the only one, in all threads and for good. */
void user_drop_root(void);

/* What has become of a thread that waits for an answer. */
#pragma once

#include <sys/types.h>

/* Only the signals that ask a program to end count: KILL, INT, TERM, HUP and QUIT. */
typedef enum {
    CALLER_WAITING,     /* none is pending */
    CALLER_ASKED,       /* TERM, HUP or QUIT is pending, and the program catches it */
    CALLER_INTERRUPTED, /* INT is pending, and the program catches it */
    CALLER_DYING,       /* one is pending that the program does not catch */
    CALLER_GONE,        /* the thread has ended, while the kernel was still reading ahead for it */
    CALLER_UNKNOWN,     /* it is in another PID namespace, or hidepid hides it */
} CallerState;

CallerState caller_state(pid_t thread);

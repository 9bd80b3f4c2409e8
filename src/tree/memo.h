/* The last few results of some work, by digest. All functions may be called from any thread. */
#pragma once

#include "engine/engine.h"

typedef struct Memo Memo;
typedef gpointer (*MemoRefFunc)(gpointer value);

/* It holds at most count values, and fewer if they take more than its share of the memory. */
Memo *memo_new(Engine *engine, guint count, MemoRefFunc ref, GDestroyNotify unref);
void memo_free(Memo *memo);

/* A new reference, or NULL. */
gpointer memo_find(Memo *memo, const Digest *key);

/* Takes a reference of its own to a value of this many bytes, which replaces any of that key. */
void memo_add(Memo *memo, const Digest *key, gpointer value, gsize size);

/* A memo whose values are numbers, and its two calls. */
Memo *memo_of_numbers(Engine *engine, guint capacity);
gboolean memo_find_number(Memo *memo, const Digest *key, guint64 *number);
void memo_add_number(Memo *memo, const Digest *key, guint64 number);

/* Paths resolve to listings and views without a mount. */
#include "../engine/rig.h"
#include "tree/tree.h"

#include <errno.h>
#include <unistd.h>

static const Caller owner = {.is_guest = FALSE};

static Tree *tree_of(Engine *engine)
{
    static Journal *journal;
    journal = journal ? journal : journal_new();
    SourceStat root;
    assert_true(source_stat(engine_source(engine), "", &root, NULL, NULL));
    return tree_new(engine, &root, journal);
}

static TreePath *resolve(Tree *tree, const char *text)
{
    g_autoptr(GError) error = NULL;
    TreePath *path = tree_resolve(tree, &owner, text, &error);
    assert_string_equal(error ? error->message : "", "");
    return path;
}

static void append_name(gpointer names, const char *name, gboolean is_directory)
{
    g_string_append_printf(names, "%s%s ", name, is_directory ? "/" : "");
}

static void a_directory_gives_its_listed_names(void **state)
{
    g_autoptr(Tree) tree = tree_of(*state);
    g_autoptr(TreePath) path = resolve(tree, "./chain//run_9.hipo/..");
    g_autoptr(GString) names = g_string_new("");
    assert_true(tree_list(tree, &owner, path, append_name, names, NULL));
    assert_string_equal(names->str, "run_9.hipo/ run_10.hipo/ ");
}

static void a_selection_of_a_chain_gives_its_rows(void **state)
{
    g_autoptr(Tree) tree = tree_of(*state);
    g_autoptr(TreePath) path = resolve(tree, "chain/@all/@tag0/@101-103/DC_hits/id");
    Finding finding;
    g_autoptr(View) view = tree_open(tree, &owner, path, &finding, NULL);
    const gint64 expected[] = {201000, 202000, 202001};
    gint64 ids[G_N_ELEMENTS(expected)];
    assert_int_equal(finding.size, sizeof ids);
    assert_true(view_read(view, 0, sizeof ids, (guint8 *)ids, NULL, NULL));
    assert_memory_equal(ids, expected, sizeof ids);
}

static void a_lookup_makes_no_pass(void **state)
{
    g_autoptr(Tree) tree = tree_of(*state);
    g_autoptr(TreePath) nodes = resolve(tree, "run.hipo/@nodes");
    g_autoptr(TreePath) bank = resolve(tree, "run.hipo/DC_hits");
    Finding finding;
    assert_true(tree_look_up(tree, &owner, bank, "id", &finding, NULL));
    assert_true(finding.needs_pass);
    assert_int_equal(nodes->kind, TREE_BANKS);
    assert_int_equal(engine_stats(*state).passes, 0);
}

static void a_name_out_of_its_scope_is_absent(void **state)
{
    const char *const absent[] = {"@tag1",           "_@all",         "chain/.stats.json",
                                  "run.hipo/@tag+1", "run.hipo/@2-1", "run.hipo/DC_hits/@0-1",
                                  "replacement"};
    g_autoptr(Tree) tree = tree_of(*state);
    for (gsize i = 0; i < G_N_ELEMENTS(absent); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(tree_resolve(tree, &owner, absent[i], &error));
        assert_int_equal(tree_errno(error), ENOENT);
    }
}

/* The files lie in a directory that only their owner may enter. */
static void a_guest_has_its_own_rights(void **state)
{
    const Caller guest = {.user = {.uid = getuid() + 1, .gid = getgid() + 1}, .is_guest = TRUE};
    g_autoptr(Tree) tree = tree_of(*state);
    g_autoptr(TreePath) path = resolve(tree, "run.hipo/DC_hits/id");
    g_autoptr(GError) error = NULL;
    assert_null(tree_open(tree, &guest, path, &(Finding){0}, &error));
    assert_true(g_error_matches(error, TREE_REFUSAL, EACCES));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_directory_gives_its_listed_names),
        RIG_TEST(a_selection_of_a_chain_gives_its_rows),
        RIG_TEST(a_lookup_makes_no_pass),
        RIG_TEST(a_name_out_of_its_scope_is_absent),
        RIG_TEST(a_guest_has_its_own_rights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The keeping policy. A column of Big takes about 200 kB, and one of Mid 160 kB. */
#include "../fake.h"

#include "engine/fetch/plan.h"
#include "engine/file/keep.h"

#define PLENTY 1e9

typedef struct {
    gboolean is_pass;
    const char *columns; /* each of these three as a term of keep=, or NULL */
    const char *declared;
    const char *habitual;
    double memory; /* bytes for the record */
    double disk;
    gsize glance;
    gboolean is_excerpt;
    gboolean is_passing;
    gboolean is_whole_query;
    RecordFacts facts;
} Case;

static guint32 rows_of(G_GNUC_UNUSED gpointer record, const HipoSchema *bank)
{
    return bank->n_columns == 4 ? FAKE_BIG_ROWS : bank->n_columns == 2 ? FAKE_MID_ROWS : 1;
}

static void add_term(const Fake *fake, ColumnSet *set, const char *term)
{
    if (term)
        assert_null(keep_apply(term, fake->file->dictionary->banks, set));
}

/* The columns in each state, as in "needed a; spare b c". */
static char *describe(const GPtrArray *plan)
{
    static const char *const names[] = {"needed", "spare", "loose", "passing"};
    GString *text = g_string_new(NULL);
    for (gsize kind = 0; kind < G_N_ELEMENTS(names); kind++) {
        gsize start = text->len;
        for (guint i = 0; i < plan->len; i++) {
            const PlannedBlock *block = plan->pdata[i];
            for (guint c = 0; c < block->bank->n_columns; c++) {
                PartState state = block->states[part_of_column(c)];
                if (!state || kind != (state == PART_TO_SAVE             ? 0U
                                       : state == PART_SAVED             ? 3U
                                       : block->retention == RETAIN_KEPT ? 1U
                                                                         : 2U))
                    continue;
                if (text->len == start)
                    g_string_append_printf(text, "%s%s", start ? "; " : "", names[kind]);
                g_string_append_printf(text, " %s", block->bank->columns[c].name);
            }
        }
    }
    return g_string_free(text, FALSE);
}

static void assert_plan(const Fake *fake, Case given, const char *expected)
{
    g_autoptr(Request) request =
        request_new(fake->file->dictionary, given.is_excerpt ? BREADTH_DECLARED : BREADTH_USUAL);
    request->is_passing = given.is_passing;
    request->is_whole_query = given.is_whole_query;
    request->index = given.is_pass ? CONTENT_COUNTS : 0;
    add_term(fake, request->columns, given.columns);
    add_term(fake, request->declared, given.declared);
    add_term(fake, request->habitual, given.habitual);
    Allowance allowance = {.memory = given.memory,
                           .disk = given.disk,
                           .most = FAKE_MEMORY,
                           .glance = given.is_excerpt ? G_MAXSIZE : given.glance};
    g_autoptr(FileRequest) own = file_request_new(fake->file, 0, request, &allowance, NULL);

    RecordFacts facts = given.facts;
    facts.banks = fake->file->dictionary->banks;
    facts.events = facts.length = 1;
    facts.data_length = file_record(fake->file, 0)->length;
    facts.rows = rows_of;
    g_autoptr(GPtrArray) plan = plan_record(own, &facts);
    g_autofree char *text = describe(plan);
    assert_string_equal(text, expected);
}

static void a_new_column_brings_the_rest_of_its_bank(void **state)
{
    assert_plan(*state, (Case){TRUE, "Big.b", .memory = PLENTY}, "needed b; spare a c d");
    assert_plan(*state, (Case){TRUE, "Big.b", .habitual = "Big.a.c", .memory = PLENTY},
                "needed a b c; spare d");
}

static void the_rest_of_the_bank_gets_memory_only(void **state)
{
    assert_plan(*state, (Case){TRUE, "Big.b", .memory = 450e3, .disk = PLENTY},
                "needed b; spare a");
}

static void declared_columns_go_on_to_the_disk(void **state)
{
    assert_plan(*state, (Case){TRUE, "Big.b", "*.d.y", .memory = 1, .disk = PLENTY},
                "needed b d y");
}

static void declared_columns_of_a_bank_come_before_its_rest(void **state)
{
    assert_plan(*state, (Case){TRUE, "Big.b", "*.d.y", .memory = 600e3}, "needed b d y");
}

static void a_column_that_cannot_be_kept_still_reaches_its_reader(void **state)
{
    assert_plan(*state, (Case){FALSE, "Big.a.b", .memory = 250e3}, "loose a b");
}

static void a_column_that_is_declared_or_a_habit_brings_nothing_spare(void **state)
{
    assert_plan(*state, (Case){TRUE, "Big.a", .habitual = "*.a.c.x", .memory = PLENTY},
                "needed a c x");
    assert_plan(*state,
                (Case){FALSE, "Big.a", "Big.a", .memory = PLENTY, .facts.was_counted = TRUE},
                "needed a");
}

static void passing_columns_are_not_saved(void **state)
{
    assert_plan(*state,
                (Case){TRUE, "Big.a", "*.a.x", .memory = PLENTY, .is_whole_query = TRUE,
                       .is_passing = TRUE},
                "passing a x");
}

static void a_second_pass_keeps_everything(void **state)
{
    const char *everything = "needed x; spare y t tag a b c d";
    assert_plan(*state, (Case){FALSE, "Mid.x", .disk = PLENTY, .facts.inflations = 1}, everything);
    assert_plan(*state, (Case){FALSE, "Mid.x", .disk = PLENTY, .facts.was_counted = TRUE},
                everything);
}

static void a_second_pass_gives_up_columns_of_the_largest_bank_first(void **state)
{
    assert_plan(*state, (Case){FALSE, "Tiny.t", .memory = 550e3, .facts.inflations = 1},
                "needed t; spare tag x y a");
}

static void habits_are_trusted_after_another_daemons_pass(void **state)
{
    assert_plan(
        *state,
        (Case){FALSE, "Mid.x", .habitual = "*.x.a", .memory = PLENTY, .facts.was_counted = TRUE},
        "needed x a");
}

static void a_reader_of_an_events_file_gets_just_its_columns_once(void **state)
{
    assert_plan(
        *state,
        (Case){FALSE, "*.a.x", .memory = PLENTY, .is_whole_query = TRUE, .facts.inflations = 1},
        "needed a x");
    assert_plan(
        *state,
        (Case){FALSE, "*.a.x", .memory = PLENTY, .is_whole_query = TRUE, .facts.inflations = 2},
        "needed a x; spare b c d y t tag");
}

static void of_a_split_record_only_what_is_named_is_read(void **state)
{
    Case given = {FALSE,   "Big.a",          "Mid.y",
                  "Big.c", .memory = PLENTY, .facts = {.is_split = TRUE, .was_counted = TRUE}};
    assert_plan(*state, given, "needed a y");
}

static void a_glance_takes_the_newest_bank_first(void **state)
{
    assert_plan(*state, (Case){FALSE, "Big.a", .is_whole_query = TRUE, .glance = 450e3},
                "loose a b t tag");
}

static void a_glance_adds_only_what_a_second_pass_has_left(void **state)
{
    assert_plan(*state,
                (Case){FALSE, "Tiny.t", .memory = 550e3, .glance = PLENTY, .facts.inflations = 1},
                "needed t; spare tag x y a; loose b c d");
}

static void an_excerpt_is_kept_whole_but_not_saved(void **state)
{
    assert_plan(*state, (Case){TRUE, "Mid.x", .memory = PLENTY, .is_excerpt = TRUE},
                "needed x; loose y t tag a b c d");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_column_brings_the_rest_of_its_bank),
        cmocka_unit_test(the_rest_of_the_bank_gets_memory_only),
        cmocka_unit_test(declared_columns_go_on_to_the_disk),
        cmocka_unit_test(declared_columns_of_a_bank_come_before_its_rest),
        cmocka_unit_test(a_column_that_cannot_be_kept_still_reaches_its_reader),
        cmocka_unit_test(a_column_that_is_declared_or_a_habit_brings_nothing_spare),
        cmocka_unit_test(passing_columns_are_not_saved),
        cmocka_unit_test(a_second_pass_keeps_everything),
        cmocka_unit_test(a_second_pass_gives_up_columns_of_the_largest_bank_first),
        cmocka_unit_test(habits_are_trusted_after_another_daemons_pass),
        cmocka_unit_test(a_reader_of_an_events_file_gets_just_its_columns_once),
        cmocka_unit_test(of_a_split_record_only_what_is_named_is_read),
        cmocka_unit_test(a_glance_takes_the_newest_bank_first),
        cmocka_unit_test(a_glance_adds_only_what_a_second_pass_has_left),
        cmocka_unit_test(an_excerpt_is_kept_whole_but_not_saved),
    };
    return cmocka_run_group_tests(tests, fake_setup, fake_teardown);
}

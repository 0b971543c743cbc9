#include "core/binary/names/namesakes.h"
#include "core/binary/names/short_name.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

static void the_functions_own_name_survives(void **state)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"bitmap_set_bit(bitmap_head*, int)", "bitmap_set_bit"},
        {"Vector<int>::size() const", "Vector<int>::size"},
        {"parse(char const*) [clone .cold]", "parse [clone .cold]"},
        {"(anonymous namespace)::Lexer::next()", "(anonymous namespace)::Lexer::next"},
        {"Less::operator()(int, int) const", "Less::operator()"},
        {"operator new(unsigned long)", "operator new"},
        {"bool llvm::DenseMapBase<llvm::DenseMap<llvm::Value*, unsigned int>, llvm::Value*>::"
         "LookupBucketFor<llvm::Value*>(llvm::Value* const&) const",
         "llvm::DenseMapBase<..>::LookupBucketFor<..>"},
        {"std::basic_ostream<char, std::char_traits<char> >::operator<<(int)",
         "std::basic_ostream<..>::operator<<"},
        {"bool text::Cursor<char>::operator==<char const*, std::vector<char, std::allocator<char> "
         "> >(char const*) const",
         "text::Cursor<..>::operator==<..>"},
        {"std::istream& std::operator>><char, std::char_traits<char> >(std::istream&, char&)",
         "std::operator>><..>"},
        {"bool Key::operator< <std::pair<int, std::vector<int> > >(int) const",
         "Key::operator< <..>"},
        {"auto Key::operator<=><std::pair<int, std::vector<int> > >(int) const",
         "Key::operator<=><..>"},
        {"<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", "Vec::drop"},
        {"<alloc::raw_vec::RawVecInner<_>>::reserve::do_reserve_and_handle::<alloc::alloc::Global>",
         "RawVecInner::reserve::do_reserve_and_handle"},
        {"non-virtual thunk to Shape::draw(int)", "non-virtual thunk to Shape::draw"},
        {"(anonymous namespace)::Scheduler::pick(int) const::{lambda(int)#2}::operator()(int) "
         "const",
         "Scheduler::pick::{lambda#2}"},
        {"sort.(*IntSlice).Less", "sort.(*IntSlice).Less"},
        {"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa::bbbbbbbbbbbbbbbbbbbbbbbbbbbbbb::run()",
         "..bbbbbbbbbbbbbbbbbbbbbbbbbbbbbb::run"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = symbol_shorten(cases[i][0], 60);
        assert_string_equal(name, cases[i][1]);
    }
}

static void namesakes_are_told_apart_by_the_least_that_differs(void **state)
{
    static const char *const cases[][2] = {
        {"alone(int)", "alone"},
        {"Value::get(int)", "Value::get(int)"},
        {"Value::get(int) const", "Value::get(int) const"},
        {"parse(int) [clone .cold]", "parse(int) [clone .cold]"},
        {"parse(long) [clone .cold]", "parse(long) [clone .cold]"},
        {"Table<Block*, unsigned int>::grow(int)", "Table<..>::grow [Block]"},
        {"Table<Value*, unsigned int>::grow(int)", "Table<..>::grow [Value 0x6]"},
        {"Table<Value**, unsigned int>::grow(int)", "Table<..>::grow [Value 0x7]"},
        {"Handler<main::{lambda()#1}>::invoke(int)", "Handler<..>::invoke [#1]"},
        {"Handler<main::{lambda()#2}>::invoke(int)", "Handler<..>::invoke [#2]"},
        {"Node::~Node()", "Node::~Node [0xa]"},
        {"Node::~Node()", "Node::~Node [0xb]"},
    };
    Namesakes *namesakes = namesakes_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        namesakes_add(namesakes, g_strdup(cases[i][0]));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = namesakes_name(namesakes, cases[i][0], i),
                        *again = namesake_name_like(cases[i][0], name);
        assert_string_equal(name, cases[i][1]);
        assert_string_equal(again, name);
    }
    namesakes_free(namesakes);
}

static void a_narrow_column_keeps_the_own_name_and_what_differs(void **state)
{
    static const char *const cases[][2] = {
        {"llvm::Table<..>::grow [BasicBlock 0x8d6ce0]", "..::Table<..>::grow [0x8d6ce0]"},
        {"llvm::Instruction::get(unsigned int) const", "..ion::get(unsigned int) const"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = namesake_fit(cases[i][0], 30);
        assert_string_equal(name, cases[i][1]);
    }
    assert_null(namesake_fit("entry at 0 (the plan)", 10));
}

static void namesakes_share_a_key(void **state)
{
    assert_int_equal(namesake_key("_ZN5Value3getEi"), namesake_key("_ZNK5Value3getE3Foo"));
    assert_int_equal(namesake_key("_Z1f3Foo"), namesake_key("_ZN12_GLOBAL__N_1L1fEi"));
    assert_int_equal(namesake_key("_ZN5TableIiE4growEv"), namesake_key("_ZN5TableIlE4growEv"));
    assert_int_equal(namesake_key("_ZNSsC1Ev"),
                     namesake_key("_ZNSbIwSt11char_traitsIwESaIwEEC1Ev"));
    assert_int_equal(namesake_key("_ZNSiD1Ev"),
                     namesake_key("_ZNSt13basic_istreamIwSt11char_traitsIwEED1Ev"));
    assert_int_not_equal(namesake_key("_ZN5Value3getEi"), namesake_key("_ZN5Value3setEi"));
    assert_int_not_equal(namesake_key("_ZN99999999999999999999cut"), 0);
    assert_int_equal(namesake_key("main"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_functions_own_name_survives),
        cmocka_unit_test(namesakes_are_told_apart_by_the_least_that_differs),
        cmocka_unit_test(a_narrow_column_keeps_the_own_name_and_what_differs),
        cmocka_unit_test(namesakes_share_a_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

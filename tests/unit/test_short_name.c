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
        {"sort.(*IntSlice).Less", "sort.(*IntSlice).Less"},
        {"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa::bbbbbbbbbbbbbbbbbbbbbbbbbbbbbb::run()",
         "..bbbbbbbbbbbbbbbbbbbbbbbbbbbbbb::run"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = symbol_shorten(cases[i][0], 60);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_functions_own_name_survives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* C whose code is that of an adjustor thunk, called through a table as SQLite's allocator is. */
#include <stdlib.h>

void release(void *block)
{
    free((long *)block - 1);
}

struct {
    long limit;
    void (*release)(void *);
} methods = {-1, release};

__attribute__((noinline)) int drop(long *block)
{
    methods.release(block + 1);
    return 0;
}

int main(void)
{
    return drop(malloc(64));
}

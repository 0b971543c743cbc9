/* Small functions for others to call, and calls of its own that go through stubs. */
static __thread unsigned counter;

unsigned tiny(unsigned value)
{
    return value + 1;
}

unsigned other(unsigned value)
{
    return value + 2;
}

unsigned own_calls(unsigned value)
{
    for (int i = 0; i < 1000; i++)
        value = tiny(value); /* own call */
    return value;
}

unsigned count_up(unsigned value)
{
    return counter += value; /* thread-local */
}

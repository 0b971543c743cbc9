// A hot function whose name needs demangling.
#include "busy.h"

namespace codec
{
template <typename Word> struct Mixer {
    __attribute__((noinline)) static Word mix(Word value, int count)
    {
        for (int i = 0; i < count; i++)
            value = value * 33 + (value >> 3);
        return value;
    }
};
} // namespace codec

int main(int argc, char **)
{
    volatile unsigned sink = 1;
    for (double end = seconds_from_now(0.1); thread_seconds() < end;)
        sink = codec::Mixer<unsigned>::mix(sink, 100000 + argc);
    return 0;
}

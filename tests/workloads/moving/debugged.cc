// Inlined frames, variables in registers, a switch and a cold path, for a debugger to look at.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

volatile long seen;

__attribute__((noinline)) void stop(long depth, const char *why)
{
    seen = depth;
    if (*why == 'c')
        *(volatile long *)depth = 1;
}

static inline __attribute__((always_inline)) long mix(long value, long round, const char *why)
{
    long mixed = value * 33 + round;
    if (round == 700)
        stop(round / 100, why);
    return mixed ^ (mixed >> 7);
}

__attribute__((noinline)) long churn(long rounds, const char *why)
{
    long total = 1;
    for (long round = 0; round < rounds; round++) {
        total = mix(total, round, why) & 0xffffff;
        switch (total % 7) {
        case 0:
            total += seen;
            break;
        case 1:
            total ^= 5;
            break;
        case 2:
            total -= round;
            seen = 2;
            break;
        case 3:
            total *= 3;
            break;
        case 4:
            seen = 4;
            break;
        }
        total = labs(total);
        if (round == 900)
            seen = total; // rare
    }
    return total;
}

int main(int argc, char **argv)
{
    std::map<std::string, long> results;
    for (long rounds : {1000, 2000, 3000000})
        results[std::to_string(rounds)] = churn(rounds, argc > 1 ? argv[1] : "look");
    for (auto &[name, total] : results)
        printf("%s %ld\n", name.c_str(), total);
}

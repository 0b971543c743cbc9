// A Google Benchmark suite. `hash` does WORK steps, and `told` reports that figure as its time.
#include <benchmark/benchmark.h>

#include <cstdlib>

static unsigned setting()
{
    const char *text = std::getenv("WORK");
    return text ? (unsigned)std::atoi(text) : 1000;
}

static void mix(benchmark::State &state, unsigned steps)
{
    for (auto _ : state) {
        unsigned value = 1;
        benchmark::DoNotOptimize(steps);
        for (unsigned i = 0; i < steps; i++)
            value = value * 33 + (value >> 3);
        benchmark::DoNotOptimize(value);
    }
}

static void hash(benchmark::State &state)
{
    mix(state, setting());
}
BENCHMARK(hash);

static void same(benchmark::State &state)
{
    mix(state, 500);
}
BENCHMARK(same);

static void told(benchmark::State &state)
{
    for (auto _ : state)
        state.SetIterationTime(1e-9 * (state.range(0) ? setting() : 100));
}
BENCHMARK(told)->DenseRange(0, 1)->UseManualTime()->Iterations(10);

static void twice(benchmark::State &state, bool varies)
{
    for (auto _ : state)
        state.SetIterationTime(1e-9 * (varies ? setting() : 100));
}
BENCHMARK_CAPTURE(twice, alike, false)->UseManualTime()->Iterations(10);
BENCHMARK_CAPTURE(twice, alike, true)->UseManualTime()->Iterations(10);

static void checked(benchmark::State &state)
{
    if (!setting())
        state.SkipWithError("wrong result");
    told(state);
}
BENCHMARK(checked)->Arg(0)->UseManualTime()->Iterations(10);

static void forgotten(benchmark::State &state)
{
    for (auto _ : state)
        for (unsigned i = 0, value = 1; i < 1000; i++)
            value = value * 33 + i;
}
BENCHMARK(forgotten)->Iterations(100000000);

BENCHMARK_MAIN();

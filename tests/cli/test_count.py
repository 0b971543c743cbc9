"""--count: exact counts from copies of a program, and the simulator that plays its path."""
import collections
import os
import pathlib
import random
import re
import shutil

import pytest

import counts_section
import oracles
import recording
import standin
import support
from assembly import function
from test_schema import checked

SOURCES = support.WORKLOADS / "counting"
FIXTURES = support.ROOT / "tests" / "fixtures"


@pytest.fixture(autouse=True)
def can_record():
    recording.need_recording()


def counted(*command, options=(), **more):
    """At one sample a second, which files get counted does not depend on where samples fall."""
    return support.result("run", "--count", "--all", "-F", "1", *options, "--", *command, **more)


def need_libraries(found):
    if any("namespace" in warning["message"] for warning in found["warnings"]):
        pytest.skip("copies of libraries need mount namespaces, which are refused here")


def calls(found, symbol):
    return next(row["calls"] for row in found["functions"] if row["symbol"] == symbol)


def rows_in(found, key, symbol):
    return [row for row in found[key] if row["symbol"] == symbol]


def targets_of(site):
    return {target["symbol"]: round(target["call_fraction"] * site["observations"])
            for target in site["targets"]}


def callgrind(module, *command):
    """For each address of a module, how often it ran and how often it jumped on a condition."""
    support.tool("valgrind", "--tool=callgrind", "--collect-jumps=yes", "--dump-instr=yes",
                 "--dump-line=no", "--compress-pos=no", "--compress-strings=no", "--skip-plt=no",
                 "--vex-guest-chase=no", "--callgrind-out-file=callgrind.out", *command)
    executed, taken, ours = collections.Counter(), collections.Counter(), False
    lines = iter(pathlib.Path("callgrind.out").read_text().splitlines())
    for line in lines:
        if line.startswith("ob="):
            ours = os.path.realpath(line[3:]) == os.path.realpath(module)
        elif line.startswith("calls="):
            next(lines)
        elif ours and line.startswith("jcnd="):
            taken[int(next(lines).split()[0], 16)] += int(line[5:].split("/")[0])
        elif ours and line.startswith("0x") and " " in line.strip():
            executed[int(line.split()[0], 16)] += int(line.split()[1])
    return executed, taken


def assert_as_callgrind(found, module, command, names, symbols_from=None):
    """Every branch of these functions, and their calls. Start-up code differs under valgrind."""
    executed, taken = callgrind(module, *command)
    own = {key: {int(row["address"], 16): row for row in found[key]
                 if os.path.realpath(row["module"]) == os.path.realpath(module)}
           for key in ("branches", "functions")}
    compared = 0
    for line in support.tool("nm", "-S", symbols_from or module).splitlines():
        fields = line.split()
        if len(fields) < 4 or not re.fullmatch(names, fields[3]):
            continue
        start, size = int(fields[0], 16), int(fields[1], 16)
        listing = support.tool("objdump", "-d", "--no-show-raw-insn", f"--start-address={start}",
                               f"--stop-address={start + size}", module)
        again = 0
        for text, mnemonic, operand in re.findall(
                r"(?m)^ *(\w+):\t(?:notrack |bnd )?(j\w+|call|ret) *(\S*)", listing):
            address = int(text, 16)
            went = executed[address] if mnemonic in ("jmp", "call", "ret") else taken[address]
            row = own["branches"].get(address, {"taken": 0, "not_taken": 0, "basis": "counted"})
            assert (row["taken"], row["not_taken"], row["basis"]) == (
                went, executed[address] - went, "counted"), (fields[3], text)
            again += went * (mnemonic != "call" and operand in (f"{start:x}", hex(start)))
            compared += executed[address] > 0
        if executed[start]:
            assert own["functions"][start]["calls"] == executed[start] - again, fields[3]
    assert compared and found["counting"]["exact"]


OWN = "main|near_.*|far_.*|pointers|seven_trips|.*_site|cases|recurse|ascending|allocate"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O2 -fPIE -pie", "-O2 -fno-pie -no-pie", "-O2 -static", "-O0",
                                   "-O2 -fcf-protection"])
def test_counts_equal_callgrinds(build, compiler, flags):
    binary = build("counting/branches.c", SOURCES / "library.c", "-gdwarf-4", *flags.split(),
                   compiler=compiler)
    assert_as_callgrind(counted(binary), binary, [binary], OWN)


def test_a_stripped_binary(build):
    binary = build("counting/branches.c", SOURCES / "library.c", "-O2")
    support.tool("strip", "-o", "stripped", binary)
    assert_as_callgrind(counted("./stripped"), "stripped", ["./stripped"], OWN, binary)


def test_rust():
    support.tool("rustc", "-O", "-o", "rusty", SOURCES / "branches.rs")
    support.tool("strip", "--strip-debug", "rusty")
    found = support.result("run", "--count", "--all", "./rusty")
    assert_as_callgrind(found, "rusty", ["./rusty"], "tally|.*collatz.*")


@pytest.fixture
def linked(build):
    """The program, and the library that it calls."""
    shared = build("counting/library.c", "-O2", "-fPIC", "-shared")
    return build("counting/branches.c", "-O2", shared), shared


def test_a_shared_library(linked):
    binary, shared = linked
    found = counted(binary)
    need_libraries(found)
    assert_as_callgrind(found, shared, [binary], "far_.*")


def test_malloc_with_its_jump_over_a_lock_prefix(build):
    binary = build("counting/branches.c", SOURCES / "library.c", "-O2", "-static")
    found = counted(binary)
    assert calls(found, "_int_malloc") > 1000
    assert not [code for code in support.warning_codes(found) if "counted" in code]
    assert_as_callgrind(found, binary, [binary], "msort_with_tmp.*|allocate")


def test_memcpy_which_mempcpy_enters_past_its_start(build):
    found = counted(build("counting/branches.c", SOURCES / "library.c", "-O2", "-static"))
    assert any(row["calls"] for row in found["functions"]
               if re.match("__mem(cpy|move)_", row["symbol"] or ""))


def test_malloc_in_the_shared_libc(linked):
    found = counted(linked[0])
    need_libraries(found)
    malloc, = [row for row in found["functions"] if re.fullmatch(
        "(__GI_)?(__libc_)?malloc", row["symbol"] or "") and "libc" in row["module"]]
    assert 3000 <= malloc["calls"] <= 3005  # qsort and printf allocate too


def test_trips_stubs_and_targets(linked):
    found = checked("run", "--count", "--all", "-F", "1", linked[0])
    loop, = rows_in(found, "loops", "seven_trips")
    assert (loop["trip_count"], loop["trip_basis"]) == (7, "counted")
    stub, = [row for row in found["stubs"] if row["target"] == "far_step"]
    assert {row["symbol"]: row["calls"] for row in stub["callers"]} == {
        "first_site": 300, "second_site": 100}
    site, = rows_in(found, "dispatch", "pointers")
    assert (site["basis"], site["observations"], site["unresolved_fraction"]) == (
        "counted", 4000, 0)
    assert targets_of(site) == {"near_add": 2000, "near_negate": 1000, "far_twice": 1000}


def test_the_method_cache_table(build):
    if "/" not in support.tool("gcc", "-print-prog-name=cc1obj"):
        pytest.skip("gobjc is not installed")
    found = counted(build("counting/sends.m", "-std=gnu11", "-O2", "-lobjc"))
    site, = rows_in(found, "dispatch", "total_width")
    assert (site["observations"], site["classes"], site["basis"]) == (2000, 4, "counted")
    assert list(targets_of(site).values()) == [500] * 4
    assert site["cache"][0]["hit_rate"] == pytest.approx(0.75, abs=0.01)
    assert {(row["key"], row["basis"], row["exact"]) for row in site["cache"]} == {
        ("class", "simulated", False)}
    text = support.uopscope("report", "--symbol", "total_width").stdout
    assert "not exact" in " ".join(text.split())


def test_calls_into_code_that_the_path_cannot_show_are_not_replayed(build):
    shared = shutil.copy(build("counting/library.c", "-O2", "-fPIC", "-shared"), "large.so")
    os.truncate(shared, 8 << 20)  # too large to be copied without samples
    support.tool("gcc", "-O2", "-o", "caller", SOURCES / "branches.c", os.path.abspath(shared))
    site, = rows_in(counted("./caller"), "dispatch", "pointers")
    assert targets_of(site)["far_twice"] == 1000 and not site["cache"]


@pytest.fixture
def behaviour(build):
    for name in ("first", "second"):
        shutil.copy(build("counting/library.c", "-O2", "-fPIC", "-shared", f"-DPLUG_IN={name}"),
                    f"{name}.so")
    return lambda *flags: build("counting/behaviour.cc", SOURCES / "delicate.s", "-O2", "-pthread",
                                *flags, compiler="g++")


def assert_all_went_well(found):
    assert pathlib.Path("log").read_text() == "well\n" * 3
    assert "counted-run-differs" not in support.warning_codes(found)
    assert calls(found, "work") == 1000 and found["counting"]["exact"]


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.parametrize("way", ["signals", "exceptions", "longjmp", "stackless"])
def test_the_program_behaves_as_before(behaviour, way, flags):
    assert_all_went_well(counted(behaviour(*flags), way))


def test_flags_and_the_red_zone_are_kept(behaviour):
    found = counted(behaviour(), "flags")
    assert_all_went_well(found)
    assert calls(found, "over_lock") == 1000
    assert (500, 500) in [(row["taken"], row["not_taken"])
                          for row in rows_in(found, "branches", "over_lock")]


@pytest.mark.parametrize("way", ["threads", "fork"])
def test_no_count_is_lost_in_a_race(behaviour, way):
    found = counted(behaviour(), way)
    assert_all_went_well(found)
    assert calls(found, "spin") == 2000000


@pytest.mark.parametrize("words, targets", [("exec", {"first": 100}),
                                            ("dlopen first first", {"first": 200})])
def test_exec_and_dlopen(behaviour, words, targets):
    found = counted(behaviour(), *words.split())
    assert_all_went_well(found)
    site, = rows_in(found, "dispatch", "call_plug_in")
    assert targets_of(site) == targets
    need_libraries(found)
    assert calls(found, "first") == targets["first"]


def test_a_plug_in_is_not_given_the_calls_of_the_one_that_lay_there_before(behaviour):
    found = counted(behaviour(), "dlopen", "first", "second")
    site, = rows_in(found, "dispatch", "call_plug_in")
    assert site["observations"] == 200 and set(targets_of(site).values()) <= {100}


def test_input_from_a_file_is_given_to_each_run(behaviour):
    pathlib.Path("input").write_text("x" * 1024)
    with open("input") as source:
        source.seek(24)
        assert_all_went_well(counted(behaviour(), "stdin", stdin=source))


@pytest.mark.parametrize("way, status", [("_exit", 3), ("crash", 139), ("kill", 137)])
def test_counts_survive_any_end(behaviour, way, status):
    assert_all_went_well(counted(behaviour(), way, status=status))


def test_a_function_whose_calls_could_be_missed_gets_no_count(behaviour):
    found = counted(behaviour(), "tiny")
    assert not any(row["calls"] for row in rows_in(found, "functions", "tiny"))


def test_recordings_add_up_and_perf_reads_them(linked):
    for name in ("a.data", "b.data"):
        support.uopscope("record", "--count", "-F", "20000", "-o", name, linked[0])
    one = support.result("report", "--all", "-i", "a.data")
    both = support.result("report", "--all", "-i", "a.data", "-i", "b.data")
    assert (calls(one, "first_site"), calls(both, "first_site")) == (300, 600)
    assert rows_in(both, "loops", "seven_trips")[0]["trip_count"] == 7
    assert targets_of(rows_in(both, "dispatch", "pointers")[0])["far_twice"] == 2000
    assert len(oracles.perf_samples("a.data")) == one["recording"]["samples"]


def test_what_cannot_be_counted_is_reported():
    pathlib.Path("bare.s").write_text(
        ".globl _start\n_start: mov $60, %eax\nxor %edi, %edi\nsyscall\n")
    support.tool("gcc", "-nostdlib", "-static", "-Wl,-N", "-o", "bare", "bare.s")
    found = counted("./bare")
    assert found["counting"] is None and "module-not-counted" in support.warning_codes(found)


def test_a_running_process_is_refused():
    assert "cannot attach" in support.uopscope("record", "--count", "-p", os.getpid(),
                                               status=2).stderr


def chain(functions, rounds):
    """Calls functions of 20 to 200 bytes in a fixed random order, the earlier ones more often."""
    chance = random.Random(1)
    order = [int(functions * chance.random() ** 2) for _ in range(2000)]
    bodies = [(f"f{n}", "add $1000, %rsi\n" * chance.randint(3, 28) + "ret")
              for n in range(functions)]
    main = "".join(f"call f{n}\n" for n in order)
    return program([("_start", f"mov ${rounds}, %ebx\n1:\n{main}dec %ebx\njnz 1b\n"), *bodies])


def program(functions):
    """The first function is the entry, and exits at its end."""
    (name, body), *others = functions
    pathlib.Path("made.s").write_text(".globl _start\n" + "".join(
        f".p2align 6\n.type {name}, @function\n{name}:\n{body}\n.size {name}, . - {name}\n"
        for name, body in [(name, body + "mov $60, %eax\nxor %edi, %edi\nsyscall"), *others]))
    support.tool("gcc", "-nostdlib", "-static", "-Wl,--build-id", "-o", "made", "made.s")
    return "./made"


def misses(found, structure):
    return next(row["misses_per_1000"] for row in found["pressure"]
                if row["structure"] == structure)


@pytest.fixture
def one_cpu():
    """A path that moves to another CPU is played as two, with a warm-up that is not counted."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    yield
    os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("functions", [40, 600])
def test_l1i_misses_agree_with_cachegrind(functions, one_cpu):
    binary = chain(functions, 15)  # all of its path fits in one stretch
    support.need("valgrind")
    log = support.run("valgrind", "--tool=cachegrind", "--cache-sim=yes", "--I1=32768,8,64",
                      binary).stderr.replace(",", "")
    missed, instructions = (int(re.search(rf"{name}: +(\d+)", log)[1])
                            for name in ("I1 +misses", "I +refs"))
    found = counted(binary, options=("--cpu", "zen4"))
    assert found["counting"]["instructions"] == instructions
    assert misses(found, "l1i") == pytest.approx(1000 * missed / instructions, rel=0.02)


def test_padding_that_a_copy_drops_hides_nothing_from_the_trace(one_cpu):
    loop = "mov $10, %ecx\n1: dec %ecx\njnz 1b\njmp 2f\n.p2align 4\n2:\n"
    counted(program([("_start", 40 * loop)]))
    numbers = counts_section.unpack(counts_section.read(pathlib.Path("uopscope.data").read_bytes()))
    # A break, twelve straight runs for each loop, and the exit.
    assert counts_section.step_count(numbers) == 1 + 40 * 12 + 1


def test_hot_code_that_no_trace_holds_gets_no_rates_of_cold_code():
    data = (FIXTURES / "counted-1.data").read_bytes()
    numbers = counts_section.shortened(counts_section.unpack(counts_section.read(data)), steps=3)
    report_on(counts_section.replaced(data, counts_section.stored(numbers)))
    found = support.result("report", "-i", "changed.data", "--binary-dir", FIXTURES)
    assert "thin-traces" in support.warning_codes(found) and not found["pressure"]
    assert found["counting"]["instructions"] == 16254


def test_the_cpu_decides_what_is_simulated():
    counted(chain(300, 15))
    small, large, none = (checked("report", "--cpu", cpu)
                          for cpu in ("skylake", "graniterapids", "gracemont"))
    assert misses(small, "l1i") > 4 * misses(large, "l1i")
    assert small["counting"]["simulated_mite_share"] > large["counting"]["simulated_mite_share"]
    assert none["counting"]["simulated_mite_share"] is None
    assert "uop-cache" not in [row["structure"] for row in none["pressure"]]


@pytest.mark.parametrize("size, share", [(5800, 0), (6600, 1)])
def test_zen_5_holds_as_many_long_instructions_as_short_ones(size, share):
    body = "nopl 1000(%rax,%rax)\n" * size
    found = counted(program([("_start", f"mov $500, %ebx\n1:\n{body}dec %ebx\njnz 1b\n")]),
                    options=("--cpu", "zen5"))
    assert found["counting"]["simulated_mite_share"] == pytest.approx(share, abs=0.05)


def test_counters_win_and_both_are_shown(standin_library, build):
    binary = build("counted.c", "-O1", "-no-pie")
    loop = {name: address for name, address in recording.labels(binary).items()
            if name.startswith(("inner_", "outer_"))}
    standin.Machine(standin_library, "skylake", **loop).uopscope("record", "--count", binary, 0.3)
    row, = rows_in(support.result("report", "--all"), "functions", "nested")
    assert row["basis"] == "measured" and row["mite_share"] == pytest.approx(0.25, abs=0.1)
    assert row["calls"] and row["simulated_mite_share"] not in (None, row["mite_share"])
    assert re.search("MITE measured +MITE simulated", support.uopscope("report").stdout)


def report_on(data, **options):
    pathlib.Path("changed.data").write_bytes(data)
    return support.uopscope("report", "--all", "-i", "changed.data", "--binary-dir", FIXTURES,
                            **options)


def test_the_first_counted_recording_gives_the_same_figures_as_ever():
    """Never make it again."""
    found = checked("report", "--all", "-i", FIXTURES / "counted-1.data", "--binary-dir", FIXTURES)
    assert (found["counting"]["instructions"], found["counting"]["taken_branches"]) == (16254, 5749)
    assert {row["symbol"]: row["calls"] for row in found["functions"]} == {
        "_start": 1, "light": 500, "heavy": 500}
    assert targets_of(found["dispatch"][0]) == {"light": 500, "heavy": 500}
    assert rows_in(found, "loops", "heavy")[0]["trip_count"] == 5
    assert found["counting"]["stretches"] == 1 and found["pressure"]


def test_a_damaged_section_gives_a_clear_error():
    data = (FIXTURES / "counted-1.data").read_bytes()
    section = counts_section.read(data)
    flipped = [section[:at] + bytes([section[at] ^ 4]) + section[at + 1:]
               for at in (0, 30, len(section) // 2, len(section) - 1)]
    for damaged in [section[:3], section[:-9], *flipped]:
        message, = report_on(counts_section.replaced(data, damaged), status=2).stderr.splitlines()
        assert "changed.data" in message and "counts" in message


def test_wrong_numbers_in_a_sound_frame_do_no_harm():
    support.need("zstd")
    data = (FIXTURES / "counted-1.data").read_bytes()
    numbers = counts_section.unpack(counts_section.read(data))
    report_on(counts_section.replaced(data, counts_section.stored(numbers)))
    chance = random.Random(1)
    for at in range(130):
        wrong = numbers[:at] + bytes([chance.choice((0, 1, 3, 0x7f, 0xff))]) + numbers[at + 1:]
        done = report_on(counts_section.replaced(data, counts_section.stored(wrong)), status=None)
        assert done.returncode in (0, 2), (at, done.stderr)


def test_counts_are_not_exact_after_input_from_a_pipe(build):
    binary = build("counting/unsteady.c", "-O2")
    assert counted(binary)["counting"]["exact"]
    found = counted(binary, input="text")
    assert not found["counting"]["exact"]
    assert any("only the first run" in warning["message"] for warning in found["warnings"])


def test_a_full_table_of_targets_is_reported(build):
    found = counted(build("counting/unsteady.c", "-O2"), "targets")
    assert "targets-dropped" in support.warning_codes(found) and not found["counting"]["exact"]


def test_a_counted_run_that_ends_differently_gives_no_verdict(build):
    found = support.result("run", "--count", "-F", "4000", "--",
                           build("counting/unsteady.c", "-O2"), "once")
    assert "counted-run-differs" in support.warning_codes(found)
    assert found["assessment"]["verdict"] != "clear"
    assert "behaved differently" in found["assessment"]["reason"]


def test_counts_tell_a_loop_that_repeats_from_one_that_does_not():
    loop = "mov $3000000,%esi; 2: mov ${},%ecx; call f; dec %esi; jne 2b; xor %eax,%eax; ret"
    for trips, confidence in ((1, {"low"}), (20, {"medium", "high"})):
        # Samples gather behind the fence, so even a loop that runs once gets some.
        source = (function("lfence; 1: lea 1(%rdi),%rax; lea 1(%rdi),%rdx; dec %ecx; jne 1b; ret",
                           55)
                  .source("f") + function(loop.format(trips)).source("main"))
        support.tool("gcc", "-x", "assembler", "-z", "noexecstack", "-o", "loop", "-", input=source)
        found = support.result("run", "--count", "--all", "-F", "20000", "--cpu", "zen4", "./loop")
        (row,) = rows_in(found, "loops", "f")
        assert row["trip_count"] == trips
        straddles = [each for each in rows_in(found, "findings", "f")
                     if each["rule"] == "loop-straddle"]
        assert all(each["confidence"] in confidence or "far longer" in each["note"]
                   for each in straddles)
        assert straddles and (trips > 1 or "seldom repeats" in straddles[0]["note"])
    assert row["cycles_per_iteration"] > 0

"""Copies that have been padded or laid out at random must work as before."""
import os
import pathlib
import re
import shutil

import pytest

import copies
import oracles
import stock
import support

WAYS = [("pads", 1), ("layout", 1), ("layout", 2), ("mixed", 3)]


def check_every_way(binary):
    expected = support.run(binary).stdout
    for way in WAYS:
        assert expected and support.run(copies.at_random(binary, *way)).stdout == expected, way
    # Only a binary with no debug information gets clones.
    support.tool("strip", "--strip-debug", "-o", "bare", binary)
    assert support.run(copies.at_random("bare", "layout", 4)).stdout == expected


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", [
    (), ("-no-pie", "-fno-pie"), ("-static",), ("-fuse-ld=lld", "-s"), ("-fuse-ld=mold",),
    ("-fuse-ld=gold", "-fcf-protection"),
], ids=" ".join)
def test_tables_gotos_pointers_exceptions_and_backtraces(build, compiler, flags):
    check_every_way(build("moving/awkward.cc", "-O2", *flags, compiler=compiler))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [
    ("-O2",), ("-O0",), ("-Os", "-no-pie", "-fno-pie"), ("-O2", "-static-pie"),
    ("-O2", "-fPIC", "-fno-plt", "-Wl,-z,pack-relative-relocs"),
], ids=" ".join)
def test_ifuncs_threads_signals_and_long_jumps(build, compiler, flags):
    check_every_way(build("moving/runtime.c", "-D_GNU_SOURCE", "-fexceptions", *flags,
                          compiler=compiler))


@pytest.mark.parametrize("compiler, of_library, of_program", [
    ("g++", (), ()),
    ("g++", ("-mtls-dialect=gnu2", "-s"), ("-no-pie", "-fno-pie")),
    ("clang++", ("-fuse-ld=lld", "-Wl,-Bsymbolic-functions"), ("-fPIC",)),
])
def test_pointers_and_exceptions_between_modules(build, compiler, of_library, of_program):
    library = build("moving/modules.cc", "-O2", "-DLIBRARY", "-shared", "-fPIC",
                    "-Wl,-soname,libmodules.so", *of_library, compiler=compiler)
    program = build("moving/modules.cc", "-O2", library, *of_program, compiler=compiler)
    here = {**os.environ, "LD_LIBRARY_PATH": "."}
    shutil.copy(library, "libmodules.so")
    expected = support.run(program, env=here).stdout
    assert expected.count("same 1 1") >= 4
    for way in WAYS:
        copies.at_random(library, *way, copy="libmodules.so")
        for each in (program, copies.at_random(program, *way)):
            assert support.run(each, env=here).stdout == expected, way


def test_rust_panics():
    support.tool("rustc", "-O", "-o", "panics", support.WORKLOADS / "moving/panics.rs")
    check_every_way("./panics")


def test_a_random_layout_moves_and_splits_functions(build):
    binary = build("moving/awkward.cc", "-O2", "-static", compiler="g++")
    end = oracles.symbols(binary)["_end"][0]
    old = set(re.findall(r"^(\w+) [Tt] ", support.tool("nm", binary), re.M))
    new = [name for name, (address, _) in
           oracles.symbols(copies.at_random(binary, "layout")).items() if address > end]
    cold = sum(name.endswith(".cold") for name in new)
    assert len(new) - cold > 0.7 * len(old) and cold > 0.3 * len(old)


def without_nops(instructions):
    return [each for each in instructions
            if not re.search("nop|%ax,%ax", each.mnemonic + each.operands)]


def test_objdump_sees_the_same_instructions_with_grown_jumps(build):
    binary = build("moving/awkward.cc", "-O1", compiler="g++")
    end = oracles.symbols(binary)["_end"][0]
    new = without_nops(oracles.disassemble(copies.at_random(binary, "pads"),
                                           f"--start-address={end}"))
    grown = 0
    for function in ("_Z7catcherj", "_Z8switcherj", "main"):
        old = without_nops(oracles.function(binary, function))
        names = [each.mnemonic for each in old]
        (start,) = [i for i in range(len(new))
                    if [each.mnemonic for each in new[i:i + len(old)]] == names]
        grown += sum(before.length == 2 < after.length for before, after in zip(old, new[start:]))
    assert grown


@pytest.mark.parametrize("name", ["sort", "gzip", "mawk", "lua", "perl", "python3"])
def test_stock_programs(name):
    program, *arguments = stock.PROGRAMS[name]
    support.need(program)
    pathlib.Path("words").write_text("".join(f"{n * n % 9973}\n" for n in range(20000)))
    expected = support.run(program, *arguments).stdout
    for how in ("pads", "mixed"):
        copy = copies.at_random(pathlib.Path(shutil.which(program)).resolve(), how)
        assert expected and support.run(program, *arguments, executable=copy).stdout == expected


@pytest.mark.parametrize("how", ["layout", "mixed"])
def test_the_c_and_cxx_libraries(build, how):
    programs = [build("moving/awkward.cc", "-O2", compiler="g++"),
                build("moving/runtime.c", "-D_GNU_SOURCE", "-fexceptions", "-O2")]
    for path in re.findall(r"=> (/\S+)", support.tool("ldd", programs[0])):
        copies.at_random(path, how, copy=os.path.basename(path))
    loader = ["/lib64/ld-linux-x86-64.so.2", "--library-path", "."]
    assert "./libc.so.6" in support.run(*loader, "--list", programs[0]).stdout
    for program in programs:
        assert support.run(*loader, program).stdout == support.run(program).stdout


def test_data_before_an_entry_is_found_through_its_pointer(build):
    check_every_way(build("moving/by_address.c", "-O1", "-DPREFIXED"))


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pie")], ids=" ".join)
def test_a_restartable_sequence_stays(build, flags):
    binary = build("moving/by_address.c", "-O1", "-DRESTARTED", *flags)
    old, new = oracles.symbols(binary), support.tool("nm", copies.at_random(binary, "layout"))
    assert " old.main\n" in new
    assert re.findall(r"(\w+) T work\n", new) == [f"{old['work'][0]:016x}"]


@pytest.mark.parametrize("flag, reason", [
    ("-Dwork=caml_call_gc", "OCaml"),
    ("-Dwork=stg_upd_frame_info", "Haskell"),
    ("-Dwork=_ZN2v88internal23DefaultEmbeddedBlobCodeEv", "V8"),
])
def test_code_that_its_runtime_knows_by_address_is_refused(build, flag, reason):
    binary = build("moving/by_address.c", flag)
    assert reason in support.run(copies.MOVE, binary, "copy", 1, "layout", status=1).stderr


def check_layouts(binary):
    expected = support.run(binary).stdout
    for seed in range(1, 7):
        assert support.run(copies.at_random(binary, "layout", seed)).stdout == expected, seed


def test_a_landing_pad_just_inside_another_function(build):
    pathlib.Path("hot").write_text("!catcher\n!!0 1 2 3\n")
    binary = build("moving/split.cc", "-O2", "-fbasic-block-sections=list=hot", compiler="clang++")
    assert "catcher.cold" in support.tool("nm", binary)
    check_layouts(binary)


def test_the_builtins_of_v8_stay(build):
    for name, moves in ("Builtins_Add", False), ("ordinary", True):
        binary = build("moving/by_address.c", f"-Dwork={name}")
        listed = [support.tool("nm", copies.at_random(binary, "layout", seed))
                  for seed in (1, 2, 3)]
        assert any(each.count(name) > 1 for each in listed) == moves


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [(), ("-s", "-Wl,-z,now"), ("-fuse-ld=lld",)], ids=" ".join)
def test_the_large_code_model_is_refused(build, compiler, flags):
    binary = build("moving/by_address.c", "-O2", "-mcmodel=large", "-fPIE", "-pie", *flags,
                   compiler=compiler)
    assert "large model" in support.run(copies.MOVE, binary, "copy", 1, "layout", status=1).stderr


@pytest.mark.parametrize("flags", [(), ("-s",)], ids=" ".join)
def test_the_jump_tables_of_cfi_stay(build, flags):
    check_layouts(build("moving/checked_calls.c", "-O2", "-flto", "-fuse-ld=lld",
                        "-fvisibility=hidden", "-fsanitize=cfi-icall", "-fno-sanitize-ignorelist",
                        *flags, compiler="clang"))


def test_section_bounds_and_alignment_are_kept(build):
    check_layouts(build("moving/placed.c", "-O2", "-fPIE", "-pie"))


def test_a_slot_with_endbr64_stays(build):
    binary = build("moving/by_address.c", "-DMARKED_SLOT")
    for seed in 1, 2, 3:
        assert support.tool("nm", copies.at_random(binary, "layout", seed)).count(" work") == 1

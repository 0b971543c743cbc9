"""Stubs of every style, named and charged to the right line of a running program."""
import os

import pytest

import calls
import oracles
import perfdata
import recording
import support

CALLER, LIBRARY = "stubs/caller.c", "stubs/library.c"
VIRTUAL, MESSAGES = "stubs/virtual.cc", "stubs/messages.m"


@pytest.fixture
def program(build):
    def link(*flags, library_flags=(), compiler="gcc"):
        if {"-static", "-static-pie"} & set(flags):
            return build(CALLER, "-O2", support.WORKLOADS / LIBRARY, *flags)
        library = build(LIBRARY, "-O2", "-fPIC", "-shared", *library_flags)
        return build(CALLER, "-O2", library, *flags, compiler=compiler)
    return link


def stubs_of(binary, way):
    recording.need_recording()
    return support.result("run", "--all", "-F", "20000", "--branches", "off", "--", binary, way)


def stubs_of_kind(report, kind):
    return [stub for stub in report["stubs"] if stub["kind"] == kind]


def stub_for(report, target, kind="plt"):
    return next(stub for stub in stubs_of_kind(report, kind) if stub["target"] == target)


def assert_charged(stub, source, marker, in_loop=True):
    (caller,) = stub["callers"]
    assert (caller["line"], caller["in_loop"]) == (oracles.line_of(source, marker), in_loop)
    assert caller["file"].endswith(source)
    assert caller["share"] == pytest.approx(stub["share"]) and stub["unattributed_share"] == 0
    return caller


def plt_entry(binary, function, mnemonic="call"):
    """A function's first branch of this kind, and where it goes."""
    branch = next(each for each in oracles.function(binary, function) if each.mnemonic == mnemonic)
    return branch, int(branch.operands.split()[0], 16)


def made_up_stub(binary, function, entry=None):
    call, called = plt_entry(binary, function)
    return made_up_samples(binary, call, entry or called)


def made_up_samples(binary, call, entry):
    """The report on samples at a stub's entry, with the call's return address on the stack."""
    made_up = perfdata.Recording(binary)
    timer = made_up.event(0, perfdata.SOFTWARE, extras=perfdata.STACK_USER)
    made_up.sample(timer, entry, stack=call.address + call.length, count=30)
    made_up.sample(timer, call.address, count=90)
    return support.result("report", "-i", made_up.write())


LINKERS = ("bfd", "gold", "lld", "mold")
IBT = ("-fcf-protection=full",)
STYLES = [(f"-fuse-ld={linker}", *flags) for linker in LINKERS
          for flags in (("-Wl,-z,lazy",), ("-Wl,-z,now",), ("-no-pie",), ("-DTAKE_ADDRESS",))] + [
    (*IBT, "-Wl,-z,ibtplt"), (*IBT, "-Wl,-z,ibtplt,-z,now"),
    (*IBT, "-fuse-ld=lld", "-Wl,-z,force-ibt"),
    ("-fuse-ld=lld", "-Wl,-z,retpolineplt"), ("-fuse-ld=lld", "-Wl,-z,retpolineplt,-z,now")]


@pytest.mark.parametrize("flags", STYLES, ids=" ".join)
def test_every_plt_style(program, flags):
    binary = program(*flags)
    report = made_up_stub(binary, "looping")
    stub = stub_for(report, "tiny")
    assert assert_charged(stub, CALLER, "in a loop")["loop_share"] == 0.25
    assert stub["share"] == report["stub_share"] == 0.25 and "-fno-plt" in stub["fix"]
    assert_charged(stub_for(made_up_stub(binary, "once"), "other"), CALLER, "in no loop", False)


@pytest.mark.parametrize("flags", [
    ("-static-pie",), *(("-static", f"-fuse-ld={linker}") for linker in LINKERS)], ids=" ".join)
def test_ifunc_slots_of_static_binaries(program, flags):
    stub = stub_for(made_up_stub(program(*flags), "measure"), "strlen")
    assert stub["ifunc"]
    assert_charged(stub, CALLER, "ifunc")


def stripped_stubs(binary):
    """The stubs in the last made-up recording, when only a stripped copy can be found."""
    support.tool("strip", "-o", binary.name, binary)
    binary.rename(binary.with_suffix(".aside"))
    try:
        return support.result("report", "-i", "made-up.data", "--binary-dir", ".")["stubs"]
    finally:
        binary.with_suffix(".aside").rename(binary)


def stripped_stub(binary):
    (stub,) = stripped_stubs(binary)
    return stub


@pytest.mark.parametrize("flags, function, kind, target", [
    *(((f"-fuse-ld={linker}", "-Wl,-z,lazy"), "looping", "plt", "tiny") for linker in LINKERS),
    ((*IBT, "-Wl,-z,ibtplt"), "looping", "plt", "tiny"),
    (("-static", "-fuse-ld=bfd"), "measure", "plt", None),
    (("-static-pie",), "measure", "plt", None),
    (("-mindirect-branch=thunk",), "indirect", "retpoline", None)], ids=str)
def test_stripped_binaries(program, flags, function, kind, target):
    binary = program(*flags)
    made_up_stub(binary, function)
    stub = stripped_stub(binary)
    assert (stub["kind"], stub["target"]) == (kind, target)
    assert stub["callers"][0]["address"] == hex(plt_entry(binary, function)[0].address)


@pytest.mark.parametrize("flags", [(), ("-fuse-ld=lld", "-Wl,-z,retpolineplt"),
                                   ("-fuse-ld=lld", "-Wl,-z,retpolineplt,-z,now")], ids=" ".join)
def test_a_running_program_needs_no_frame_pointers(program, flags):
    assert_charged(stub_for(stubs_of(program(*flags), "looping"), "tiny"), CALLER, "in a loop")


def test_a_tail_call_is_charged_to_its_jump_or_to_nobody(program):
    binary = program("-fno-crossjumping")
    entry = plt_entry(binary, "looping")[1]
    stub = stub_for(made_up_stub(binary, "via_forward", entry), "tiny")
    assert assert_charged(stub, CALLER, "tail call", False)["via"] == "tail-call"
    stub = stub_for(made_up_stub(binary, "via_either", entry), "tiny")
    assert not stub["callers"] and stub["unattributed_share"] == stub["share"]


def test_branch_stacks_and_call_chains_serve_instead_of_the_stack(program):
    binary = program()
    call, entry = plt_entry(binary, "looping")
    with_branches = perfdata.Recording(binary)
    cycles = with_branches.cycles(branch_type=perfdata.BRANCH_USER_ANY)
    with_branches.sample(cycles, entry, branches=[(call.address, entry, False, 1)])
    report = support.result("report", "-i", with_branches.write())
    assert not assert_charged(stub_for(report, "tiny"), CALLER, "in a loop")["inferred"]

    # A stub has no frame, so the chain goes on with the caller of the function that called it.
    outer = plt_entry(binary, "via_forward")[0]
    with_chain = perfdata.Recording(binary)
    with_chain.sample(with_chain.cycles(extras=perfdata.CALLCHAIN), entry,
                      chain=[outer.address + outer.length])
    report = support.result("report", "-i", with_chain.write())
    assert assert_charged(stub_for(report, "tiny"), CALLER, "tail call", False)["inferred"]


def test_calls_through_the_got_are_no_plt_stubs(program):
    report = stubs_of(program("-fno-plt"), "looping")
    assert [stub["kind"] for stub in report["stubs"] if stub["target"] == "tiny"] == ["got-call"]
    (caller,) = stub_for(report, "tiny", "got-call")["callers"]
    assert caller["line"] == oracles.line_of(CALLER, "in a loop")


def test_a_library_that_calls_itself_is_a_finding(program):
    words = support.tool("ldd", program()).split()
    library = next(word for word in words if word.endswith("library"))
    report = made_up_stub(library, "own_calls")
    assert_charged(stub_for(report, "tiny"), LIBRARY, "own call")
    (finding,) = [each for each in report["findings"] if each["rule"] == "self-plt"]
    assert "-Bsymbolic-functions" in finding["remedy"]


@pytest.mark.parametrize("flags, kind", [
    ((), "tls-get-addr"), (("-mtls-dialect=gnu2",), "tls-descriptor")])
def test_thread_local_storage(program, flags, kind):
    (stub,) = stubs_of_kind(stubs_of(program(library_flags=flags), "tls"), kind)
    assert_charged(stub, LIBRARY, "thread-local", False)


@pytest.mark.parametrize("compiler, flag", [
    ("gcc", "-mindirect-branch=thunk"), ("clang", "-mretpoline")])
def test_retpoline_thunks(program, compiler, flag):
    """On some CPUs only one sample in 1,000 lands in the thunk, so it runs many times."""
    recording.need_recording()
    report = support.result("run", "--all", "-F", "20000", "--branches", "off", "--", "sh", "-c",
                            'for i in $(seq 25); do "$0" indirect; done',
                            program(flag, compiler=compiler))
    stub = next(each for each in report["stubs"] if each["kind"] == "retpoline")
    assert stub["callers"][0]["line"] == oracles.line_of(CALLER, "through a pointer")


def test_lazy_binding_in_the_loader(program):
    recording.need_recording()
    # The loader then resolves the symbol anew at every call.
    report = support.result("run", "-F", "10000", "--branches", "off", "--",
                            program("-Wl,-z,lazy"), "once", env={**os.environ, "LD_BIND_NOT": "1"})
    (stub,) = [each for each in stubs_of_kind(report, "lazy-binding") if "/ld-" in each["module"]]
    assert stub["share"] > 0.5 and "-z now" in stub["fix"]


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pie"), ("-fno-rtti",),
                                   ("-Wl,-z,pack-relative-relocs",)], ids=" ".join)
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_adjustor_thunks(build, compiler, flags):
    binary = build(VIRTUAL, "-O2", *flags, compiler=compiler)
    thunk = oracles.symbols(binary)["_ZThn8_NK5Badge4areaEj"][0]
    call = next(each for each in oracles.function(binary, "by_class") if each.mnemonic == "call")
    stub = stub_for(made_up_samples(binary, call, thunk), "Badge::area(unsigned int) const",
                    "adjustor-thunk")
    assert assert_charged(stub, VIRTUAL, "virtual call")["via"] == "indirect-call"
    assert stripped_stub(binary)["kind"] == "adjustor-thunk"


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pie")], ids=" ".join)
def test_c_that_steps_back_to_a_header_is_no_thunk(build, flags):
    binary = build("stubs/wrapper.c", "-O2", "-fcf-protection=none", *flags)
    step, jump = oracles.function(binary, "release")[:2]
    assert step.mnemonic in ("sub", "add") and jump.mnemonic == "jmp"
    call = next(each for each in oracles.function(binary, "drop") if each.mnemonic == "call")
    assert not made_up_samples(binary, call, step.address)["stubs"]
    assert not stripped_stubs(binary)


@pytest.mark.parametrize("flags", [(), ("-fno-plt",)], ids=str)
def test_objc_msg_lookup(build, flags):
    recording.need_recording()
    binary = calls.objective_c(build, MESSAGES, *flags)
    report = support.result("run", "-F", "20000", "--branches", "off", "--", binary, 3, 1, 0.1)
    caller = stub_for(report, "objc_msg_lookup", "objc-lookup")["callers"][0]
    assert (caller["line"], caller["in_loop"]) == (oracles.line_of(MESSAGES, "/* message"), True)


def test_objc_msgsend(build):
    report = made_up_stub(calls.objective_c(build, MESSAGES, "-DONE_STEP"), "send_all")
    assert_charged(stub_for(report, "objc_msgSend", "objc-lookup"), MESSAGES, "/* message")


def test_the_text_gives_a_total_that_is_not_called_a_gain(program):
    made_up_stub(program(), "looping")
    text = support.uopscope("report", "-i", "made-up.data").stdout
    assert "25.0% of the time in all (not the gain" in text

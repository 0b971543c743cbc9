"""Large stock programs, laid out from a small job, must do other jobs as their originals do.

    rewritten.py [python] [clang] [cc1plus] [postgres]

PYTHON_TESTS names modules of Python's test suite, or is "all". FILES is how many files each
compiler gets, and TRANSACTIONS how many each of pgbench's clients runs.
"""
import concurrent.futures
import contextlib
import glob
import os
import pathlib
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from xml.etree import ElementTree

HERE = pathlib.Path(__file__).resolve().parent
UOPSCOPE = os.environ.get("UOPSCOPE", str(HERE.parents[1] / "build" / "uopscope"))
FILES = int(os.environ.get("FILES", "200"))
TRANSACTIONS = os.environ.get("TRANSACTIONS", "1000")
PYTHON_TESTS = os.environ.get("PYTHON_TESTS", """
    abc array ast asyncgen audit baseexception bigaddrspace binascii binop bisect bool builtin bytes
    call class cmath code codecs collections compile complex contextlib copy coroutines csv ctypes
    dataclasses decorators deque descr dict dictviews dis enum enumerate except_star exception_group
    exceptions float format fractions frame fstring functools gc generators genexps grammar hash
    heapq import index int iter itertools json list long marshal math memoryio memoryview mmap
    operator ordered_dict patma peepholer pickle posix property pyexpat raise random range re scope
    set slice sort string struct super syntax sys sys_setprofile sys_settrace thread threading_local
    time traceback tuple types typing ucn unicode unpack weakset with xml_etree_c yield_from zlib
""").split()


class Missing(Exception):
    """Something that a part needs is not installed."""


def need(pattern):
    found = sorted(glob.glob(shutil.which(pattern) or pattern))
    if not found:
        raise Missing(pattern)
    return pathlib.Path(found[-1]).resolve()


def run(*words, check=True, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True,
                          errors="replace", **options)
    assert not check or done.returncode == 0, (words, done.returncode, done.stderr[-2000:])
    return done


def lay_out(binaries, *training, uopscope=UOPSCOPE, **options):
    """Writes the copies to new/, under the names that they are given by."""
    os.mkdir("new")
    run(uopscope, "record", "--count", "-o", "counted.data", "--", *training, **options)
    for binary in binaries:
        said = run(uopscope, "apply", "-i", "counted.data", "-o", f"new/{binary.name}", binary)
        print(f"  {binary.name}:", re.search(r"\d+ functions reordered", said.stderr).group())


def both(job):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return pool.map(job, ["old", "new"])


def python():
    original = need("/usr/bin/python3.11")
    need("/usr/lib/python3.11/test/test_grammar.py")
    lay_out([original], original, "-m", "ast", "/usr/lib/python3.11/argparse.py")
    os.mkdir("old")
    shutil.copy(original, "old")
    modules = [] if PYTHON_TESTS == ["all"] else [f"test_{name}" for name in PYTHON_TESTS]

    def results(side):
        report = pathlib.Path(f"{side}.xml").resolve()
        # With -j each module has its own process, so one that hangs or crashes ends only itself.
        said = run(pathlib.Path(side, original.name).resolve(), "-m", "test", "-u", "none", "-j2",
                   "--timeout", "420", "--junit-xml", report, *modules, check=False,
                   stdin=subprocess.DEVNULL).stdout
        failed = "".join(re.findall(r"^\d+ tests? failed:\n((?: +.*\n)+)", said, re.M)).split()
        cases = [(case.get("name", ""), [part.tag for part in case
                                         if part.tag in ("failure", "error", "skipped")])
                 for case in ElementTree.parse(report).iter("testcase")]
        print(f"  {side}: {len(cases)} cases; modules that fail:", *failed or ["none"])
        return sorted(cases), sorted(failed)

    (old, old_failed), (new, new_failed) = both(results)
    assert old and old == new, sorted(set(map(str, old)) ^ set(map(str, new)))
    assert old_failed == new_failed
    skipped = sum(marks == ["skipped"] for _, marks in old)
    passed = sum(not marks for _, marks in old)
    return f"{len(old)} cases end alike: {passed} pass, {skipped} skip, " \
           f"{len(old) - passed - skipped} fail under both"


def expression(choice, depth):
    if not depth:
        return choice.choice(["a", "b", "p[i]", "p[i + 1]", "T(i)", str(choice.randint(1, 99))])
    left, right = expression(choice, depth - 1), expression(choice, choice.randrange(depth))
    return choice.choice([f"({left} + {right})", f"({left} - {right})", f"({left} * {right})",
                          f"({left} / ({right} + T(3)))", f"({left} < b ? {right} : a)",
                          f"T(long({left}) {choice.choice('&|^')} long({right}))"])


def statement(choice, depth):
    value = expression(choice, 2)
    if not depth:
        return choice.choice([f"a += {value};", f"p[i] = {value};", f"b = sink({value});"])
    one, other = statement(choice, depth - 1), statement(choice, choice.randrange(depth))
    return choice.choice([
        f"for (int i = 0; i < n; i++) {{ {one} {other} }}",
        f"if ({value} > a) {{ {one} }} else {{ {other} }}",
        f"switch (n) {{ case 1: {one} case 2: {other} break; case 4: a++; case 5: b--; }}",
        f"try {{ Held held; {one} if (a == b) throw n; }} catch (int) {{ {other} }}",
        f"[&](auto i) {{ {one} }}(n); {other}"])


def write_source(seed):
    """A small file, and its flags. One in ten has an error, so that diagnostics run too."""
    choice = random.Random(seed)
    kind = choice.choice(["int", "unsigned char", "long", "float", "double", "unsigned __int128"])
    pathlib.Path(f"{seed}.cc").write_text(f"""
        struct Held {{ virtual ~Held(); }};
        double sink(double);
        template <class T> T work(T a, T b, T *p, int n)
        {{ int i = 0; {statement(choice, 3)} return a{" + absent" * (seed % 10 == 9)}; }}
        template {kind} work({kind}, {kind}, {kind} *, int);
    """)
    return ["-std=c++17", choice.choice(["-O0", "-O1", "-O2", "-O3", "-Os"]), *choice.sample(
        ["-g", "-fPIC", "-march=haswell", "-march=skylake-avx512", "-ffast-math", "-Wall",
         "-fsanitize=undefined", "-funroll-loops", "-fstack-protector-all"], 2), f"{seed}.cc"]


def write_training():
    pathlib.Path("train.cc").write_text("""
        template <class T> T sum(T *p, int n) { T s = 0; while (n--) s += p[n] * n; return s; }
        int total(int *p, int n) { return n > 3 ? sum(p, n) : -1; }
    """)


def compare_objects(compile_with):
    jobs = [write_source(seed) for seed in range(FILES)]

    def results(side):
        output = pathlib.Path(f"{side}.o")
        found = []
        for flags in jobs:
            output.unlink(missing_ok=True)
            done = compile_with(side, "-c", "-o", output, *flags)
            found.append((done.returncode, done.stderr, output.exists() and output.read_bytes()))
        return found

    old, new = both(results)
    assert old == new, [flags for flags, one, other in zip(jobs, old, new) if one != other]
    objects = sum(bool(content) for _, _, content in old)
    assert objects >= 0.8 * FILES
    return f"{objects} identical objects, and the same errors for {FILES - objects} files"


def clang():
    driver = need("clang")
    libraries = [pathlib.Path(path) for path in re.findall(
        r"=> (\S+/lib(?:LLVM|clang-cpp)\S+)", run("ldd", driver).stdout)]
    if not libraries:
        raise Missing("a clang that uses libLLVM")
    write_training()
    lay_out(libraries, driver, "-O2", "-c", "train.cc")

    def on(side):
        return {**os.environ, "LD_LIBRARY_PATH": os.path.abspath(side)}

    assert run("ldd", driver, env=on("new")).stdout.count("/new/lib") == len(libraries)
    return compare_objects(lambda side, *words: run(driver, *words, env=on(side), check=False))


def cc1plus():
    original = need(run(need("g++"), "-print-prog-name=cc1plus").stdout.strip())
    write_training()
    lay_out([original], original, "-quiet", "-O2", "train.cc", "-o", "train.s")
    assert run("g++", "-Bnew/", "-print-prog-name=cc1plus").stdout == "new/cc1plus\n"
    return compare_objects(lambda side, *words: run("g++", f"-B{side}/", *words, check=False))


ERRORS = """
    create function endless(n int) returns int language sql as 'select 1';
    create or replace function endless(n int) returns int language plpgsql
        as 'begin return endless(n + 1); end';
    create table once (n int primary key);
    select 1 / 0;
    select 'x'::int;
    select endless(0);
    begin; insert into once values (1); savepoint s; insert into once values (1);
    rollback to s; commit;
    do 'begin for i in 1..500 loop begin insert into once values (i / 2);
        exception when unique_violation then null; end; end loop; end';
    set statement_timeout = 100; select pg_sleep(60); reset statement_timeout;
    select count(*) from once;
"""
BALANCED = """select (select sum(abalance) from pgbench_accounts) = sum(delta)
    and (select sum(bbalance) from pgbench_branches) = sum(delta), count(*) from pgbench_history"""


@contextlib.contextmanager
def server(tools, user):
    """Listens only on a socket in this folder. It is stopped with no checkpoint, as by a crash."""
    with open("log", "w") as log:
        process = subprocess.Popen([os.path.abspath("new/postgres"), "-D", "data", "-k",
                                    os.getcwd(), "-c", "listen_addresses="], stderr=log, **user)
    try:
        while run(tools / "pg_isready", check=False, **user).returncode:
            assert process.poll() is None, pathlib.Path("log").read_text()
            time.sleep(0.1)
        yield
    finally:
        process.send_signal(signal.SIGQUIT)
        process.wait()


def postgres():
    original = need("/usr/lib/postgresql/*/bin/postgres")
    tools = original.parent
    user = {"env": {"PATH": os.environ["PATH"], "HOME": os.getcwd(), "PGHOST": os.getcwd(),
                    "PGDATABASE": "postgres"}}
    if os.getuid() == 0:  # PostgreSQL refuses root
        user.update(user="nobody", group="nogroup", extra_groups=[])
        shutil.chown(".", "nobody")
    run(tools / "initdb", "--no-sync", "data", **user)
    pathlib.Path("train.sql").write_text(
        "select n % 7, count(*) from generate_series(1, 20000) n group by 1 order by 1;\n")
    with open("train.sql") as training:
        lay_out([original], original, "--single", "-D", "data", "postgres", stdin=training,
                uopscope=shutil.copy(UOPSCOPE, "./uopscope"), **user)

    def sql(text):
        return run(tools / "psql", "-XqAt", "-v", "VERBOSITY=sqlstate", input=text, **user)

    balanced = f"t|{4 * int(TRANSACTIONS)}\n"
    with server(tools, user):
        run(tools / "pgbench", "-i", **user)
        errors = sql(ERRORS)
        codes = re.findall(r"ERROR: +(\w+)", errors.stderr)
        assert codes == ["22012", "22P02", "54001", "23505", "57014"], errors.stderr
        assert errors.stdout == "251\n"
        run(tools / "pgbench", "-c", "4", "-t", TRANSACTIONS, **user)
        assert sql(BALANCED).stdout == balanced
    with server(tools, user):
        assert "redo done" in pathlib.Path("log").read_text()
        assert sql(BALANCED).stdout == balanced
        run(tools / "pg_amcheck", "--install-missing", "--heapallindexed", **user)
    return f"{4 * int(TRANSACTIONS)} transactions balance, also after crash recovery; " \
           f"{len(codes)} kinds of error are recovered from"


def main():
    parts = {part.__name__: part for part in (python, clang, cc1plus, postgres)}
    for name in sys.argv[1:] or parts:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
            try:
                print(f"  {parts[name]()}", flush=True)
            except Missing as missing:
                print(f"  skipped: needs {missing}", flush=True)


if __name__ == "__main__":
    main()

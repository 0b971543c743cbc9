"""Programs that were not written to test a rewriter, with every function padded, laid out at
random and counted. No result may differ. Arguments choose among torture, x264, openssl and musl.

GCC's tests come from Debian's gcc-12-source. TORTURE_STEP=N takes only every Nth."""
import concurrent.futures
import glob
import hashlib
import os
import pathlib
import random
import re
import shutil
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[2]
UOPSCOPE = pathlib.Path(os.environ.get("UOPSCOPE", ROOT / "build" / "uopscope"))
TOOLS = UOPSCOPE.parent / "tests" / "tools"
WAYS = ("pads", "layout", "counted")


class Skipped(Exception):
    pass


def run(*words, timeout=600, **options):
    try:
        done = subprocess.run([str(word) for word in words], capture_output=True, timeout=timeout,
                              stdin=subprocess.DEVNULL, **options)
    except subprocess.TimeoutExpired:
        return "timeout", b"", b""
    return done.returncode, done.stdout, done.stderr


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            raise Skipped(f"{program} is not installed")


def rewrite(binary, copy, way, seed=1):
    """Gives what went wrong, or None."""
    pathlib.Path(copy).unlink(missing_ok=True)
    steps = ([[TOOLS / "instrument", binary, copy, f"{copy}.counts"]] if way == "counted" else
             [[TOOLS / "move", binary, copy, seed, way], [UOPSCOPE, "verify", binary, copy]])
    for words in steps:
        status, _, errors = run(*words)
        if status:
            return errors.decode(errors="replace").strip() or f"status {status}"
    return None


def torture_one(source, compiler, flags):
    """None if the test fails or varies as it is built; or else a list of what differed."""
    with tempfile.TemporaryDirectory() as folder:
        binary, copy = f"{folder}/original", f"{folder}/copy"
        asked = re.search(r'dg-(?:additional-)?options "([^"]*)" *}', source.read_text("latin-1"))
        if run(compiler, "-O2", "-w", *flags, *(asked[1].split() if asked else []), source, "-lm",
               "-o", binary)[0]:
            return None
        expected = run(binary, timeout=20, cwd=folder)
        if expected[0] != 0 or run(binary, timeout=20, cwd=folder) != expected:
            return None
        faults = []
        for way in WAYS:
            fault = rewrite(binary, copy, way, len(source.name))
            if fault or run(copy, timeout=60, cwd=folder)[:2] != expected[:2]:
                faults.append(f"{source.name} {compiler} {' '.join(flags)} {way}: "
                              f"{fault or 'its result differs'}")
        return faults


def torture():
    archives = glob.glob("/usr/src/gcc-12/gcc-12*.tar.xz")
    if not archives:
        raise Skipped("gcc-12-source is not installed")
    need("gcc", "clang")
    subprocess.run(["tar", "xf", archives[0], "--wildcards", "*/gcc.c-torture/execute/*"],
                   check=True)
    sources = sorted(pathlib.Path().resolve().glob("gcc-*/gcc/testsuite/gcc.c-torture/execute/*.c"))
    builds = [(source, compiler, flags)
              for source in sources[::int(os.environ.get("TORTURE_STEP", "1"))]
              for compiler in ("gcc", "clang")
              for flags in (("-fpie", "-pie"), ("-fno-pie", "-no-pie", "-g"))]
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        results = [each for each in pool.map(lambda build: torture_one(*build), builds)
                   if each is not None]
    return len(results) * len(WAYS), [fault for faults in results for fault in faults]


def compare_jobs(files, jobs):
    """`files` maps names in the folder of copies to originals. A job takes a folder, or None for
    the originals, and gives its result."""
    expected = {name: job(None) for name, job in jobs.items()}
    faults = [f"{name}: the original fails" for name, result in expected.items() if result[0]]
    for way in WAYS:
        folder = pathlib.Path(tempfile.mkdtemp(dir=".")).resolve()
        refusals = [rewrite(path, folder / name, way) for name, path in files.items()]
        faults += [f"{way}: {refusal}" for refusal in refusals if refusal]
        faults += [f"{name} {way}: its result differs" for name, job in jobs.items()
                   if not any(refusals) and job(folder) != expected[name]]
    return len(jobs) * len(WAYS), faults


def with_copies(program, *words, **variables):
    def job(folder):
        environment = {**os.environ, **variables, "LD_LIBRARY_PATH": str(folder or "")}
        status, output, _ = run(program, *words, env=environment,
                                executable=folder / os.path.basename(program) if folder else None)
        return status, hashlib.sha256(output).hexdigest()
    return job


def with_libraries(program, pattern):
    listed = run("ldd", program)[1].decode()
    return {os.path.basename(program): shutil.which(program),
            **dict(re.findall(rf"({pattern}\S*) => (\S+)", listed))}


def write_video(path, frames, width=352, height=288, seed=1):
    """A noisy pattern that drifts, so that every kind of prediction has work."""
    noise = random.Random(seed)
    stride = width + 4 * frames
    scene = bytes((x * x // 97 + y * 3 + (x // 24 ^ y // 16) * 29 + noise.randrange(12)) % 256
                  for y in range(2 * height + frames) for x in range(stride))
    with open(path, "wb") as file:
        file.write(f"YUV4MPEG2 W{width} H{height} F25:1 Ip C420\n".encode())
        for frame in range(frames):
            file.write(b"FRAME\n")
            for row in range(height * 3 // 2):
                start = (row + frame // 2) * stride + frame * (1 + row // 96)
                file.write(scene[start:start + width])


def x264():
    need("x264")
    write_video("clip.y4m", 12)
    settings = [("--preset", "veryslow"), ("--preset", "ultrafast"), ("--qp", "0"),
                ("--interlaced", "--no-cabac"), ("--output-depth", "10"),
                ("--output-csp", "i444", "--threads", "4")]
    return compare_jobs(with_libraries("x264", "libx264"), {
        f"{' '.join(words)} {level}": with_copies("x264", "--threads", "1", *words, *level.split(),
                                                  "-o", "-", "clip.y4m")
        for words in settings
        for level in ("", "--asm sse2", "--asm ssse3", "--asm avx", "--no-asm")})


def openssl():
    need("openssl")
    pathlib.Path("text").write_bytes(random.Random(1).randbytes(100_003))
    for name, words in (("rsa", ["RSA"]), ("ed", ["ED25519"]), ("x", ["X25519"]),
                        ("ec", ["EC", "-pkeyopt", "ec_paramgen_curve:P-256"])):
        run("openssl", "genpkey", "-out", name, "-algorithm", *words)
        run("openssl", "pkey", "-in", name, "-pubout", "-out", f"{name}.pub")
    key, vector = "a1" * 32, "b2" * 16
    commands = [
        *(["dgst", f"-{name}", "text"]
          for name in ("md5", "sha1", "sha256", "sha512", "sha3-256", "blake2b512", "sm3")),
        *(["enc", f"-{name}", "-K", key, "-iv", vector, "-in", "text"]
          for name in ("aes-256-cbc", "aes-256-ctr", "aes-256-cfb", "camellia-256-cbc",
                       "chacha20")),
        ["mac", "-macopt", f"hexkey:{key}", "-in", "text", "POLY1305"],
        ["mac", "-cipher", "aes-256-gcm", "-macopt", f"hexkey:{key}", "-macopt", f"hexiv:{vector}",
         "-in", "text", "GMAC"],
        ["dgst", "-sign", "rsa", "text"],
        ["pkeyutl", "-sign", "-rawin", "-inkey", "ed", "-in", "text"],
        *(["pkeyutl", "-derive", "-inkey", name, "-peerkey", f"{name}.pub"]
          for name in ("x", "ec"))]
    # These hide the processor's features, so that the other assembly runs too.
    masks = [{}, *({"OPENSSL_ia32cap": mask}
                   for mask in (":0", "~0x1200000200000000:0", "0:0"))]
    return compare_jobs(with_libraries("openssl", "lib(?:crypto|ssl)"), {
        f"{' '.join(words[:2])} {i} {mask}": with_copies("openssl", *words, **mask)
        for i, words in enumerate(commands) for mask in masks})


def musl():
    need("musl-gcc")
    copies, faults = 0, []
    for flags in ("-O2", "-O0", "-Os"):
        subprocess.run(["musl-gcc", flags, "-static", "-o", "threads",
                        ROOT / "tests/workloads/contract/musl_threads.c"], check=True)
        more, differing = compare_jobs({"threads": "threads"}, {flags: with_copies("./threads")})
        copies, faults = copies + more, faults + differing
    return copies, faults


def main():
    oracles = {oracle.__name__: oracle for oracle in (torture, x264, openssl, musl)}
    all_faults = []
    print("| Oracle | Runs of copies | That differ or were refused |\n|---|---|---|")
    for name in sys.argv[1:] or oracles:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            try:
                runs, faults = oracles[name]()
                print(f"| {name} | {runs} | {len(faults)} |", flush=True)
                all_faults += faults
            except Skipped as reason:
                print(f"| {name} | skipped: {reason} | |")
    print(*all_faults, sep="\n")
    return bool(all_faults)


if __name__ == "__main__":
    sys.exit(main())

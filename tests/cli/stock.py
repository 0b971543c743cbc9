"""Stock programs, each with a job of a tenth of a second or so in the current directory."""
import pathlib
import random
import subprocess

LUA = "local t = {} for i = 1, 3e6 do t[i % 1000 + 1] = (t[i % 7 + 1] or 0) + i end print(t[1])"
SQL = "with recursive c(x) as (select 1 union all select x + 1 from c where x < 400000) " \
      "select sum(x) from c"
THROWS = "python\nfor i in range(20000):\n try: gdb.parse_and_eval('absent')\n" \
         " except gdb.error as e: last = e\nprint(last)"

PROGRAMS = {
    "sort": ["sort", "--parallel=1", "words"],
    "wc": ["wc", "-w", *["words"] * 8],
    "sha256sum": ["sha256sum", *["words"] * 8],
    "base64": ["base64", "-d", "words.64"],
    "cut": ["cut", "-d", "e", "-f2", *["words"] * 4],
    "factor": ["factor", *[str(2**62 + step) for step in range(3000)]],
    "grep": ["grep", "-cE", "(a|b)[c-f]+(x|y)$", *["words"] * 6],
    "sed": ["sed", "-n", "y/abc/xyz/;$p", "words"],
    "mawk": ["mawk", "{ n += length($0) * 3 % 7 } END { print n }", *["words"] * 3],
    "gzip": ["gzip", "-c", "words"],
    "bzip2": ["bzip2", "-c", "words"],
    "xz": ["xz", "-T1", "-0", "-c", "words"],
    "zstd": ["zstd", "--single-thread", "-9", "-c", "words"],
    "perl": ["perl", "-e", "$s += $_ * $_ % 7 for 1..2000000; print $s"],
    "python3": ["/usr/bin/python3", "-Sc", "def f():\n s = 0\n for i in range(10**4):\n"
                "  for j in range(250): s ^= j\n return s\nprint(f())"],
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "lua": ["lua5.4", "-e", LUA],
    "gdb": ["gdb", "-nx", "-batch", "-x", "throws.gdb"],
}


def write_inputs():
    choice = random.Random(1)
    stems = ["".join(choice.choices("abcdefghxy", k=choice.randint(3, 9))) for _ in range(5000)]
    lines = (" ".join(choice.choices(stems, k=2)) for _ in range(200000))
    pathlib.Path("words").write_text("\n".join(lines) + "\n")
    pathlib.Path("throws.gdb").write_text(THROWS + "\nend\n")
    subprocess.run("cat words words words words words words | base64 > words.64", shell=True,
                   check=True)

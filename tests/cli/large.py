"""Large stock programs, each with one job to train on and an unlike one to time, of about 1 s."""
import glob
import os
import pathlib
import shutil
import subprocess

SOURCES = {
    "train.cc": """#include <map>
#include <regex>
#include <string>
int count(const std::string &text, std::map<std::string, int> &seen) {
    std::smatch match;
    if (std::regex_search(text, match, std::regex("[a-z]+"))) seen[match.str()]++;
    return seen.size();
}
int main(int, char **words) { std::map<std::string, int> seen; return count(words[0], seen); }
""",
    "test.cc": """#include <algorithm>
#include <deque>
#include <iostream>
#include <random>
#include <set>
#include <sstream>
#include <unordered_map>
template <int N> struct Key { long k[N]; bool operator<(Key o) const { return *k < *o.k; } };
template <int N> long work(std::mt19937 &random) {
    std::deque<Key<N>> queue(random() % 99);
    std::stable_sort(queue.begin(), queue.end());
    std::set<Key<N>> keys(queue.begin(), queue.end());
    std::unordered_map<long, Key<N>> table;
    for (auto key : keys) table[std::poisson_distribution<>(*key.k)(random)] = key;
    return table.size();
}
int main() { std::mt19937 r; std::cout << work<1>(r) + work<2>(r) + work<5>(r); }
""",
    "train.rs": """use std::collections::{BTreeMap, HashMap};
fn main() {
    let mut index: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    let mut sizes = HashMap::new();
    for (i, word) in std::env::args().enumerate() {
        *sizes.entry(word.len()).or_insert(0u32) += 1;
        index.entry(word.to_uppercase()).or_default().push(i);
    }
    index.retain(|key, _| !key.contains("X"));
    println!("{:?} {:?}", index, sizes);
}
""",
    "test.rs": """use std::collections::{BinaryHeap, VecDeque};
use std::sync::{mpsc, Arc, Mutex};
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Tree { Leaf(i64), Node(Box<Tree>, Box<Tree>) }
fn main() {
    let (send, receive) = mpsc::channel();
    let heap = Arc::new(Mutex::new(BinaryHeap::new()));
    std::thread::spawn(move || (0..9).for_each(|i| send.send(Tree::Leaf(i)).unwrap()));
    let mut queue: VecDeque<Tree> = receive.iter().collect();
    queue.make_contiguous().sort();
    while let (Some(a), Some(b)) = (queue.pop_front(), queue.pop_back()) {
        heap.lock().unwrap().push(Tree::Node(Box::new(a), Box::new(b)));
    }
    println!("{:#?}", heap);
}
""",
    "train.py": """import ast, difflib, fractions, inspect, pprint, textwrap
for module in (difflib, fractions, pprint, textwrap) * 3:
    text = inspect.getsource(module)
    again = ast.unparse(ast.parse(text))
    lines = list(difflib.unified_diff(text.splitlines(), again.splitlines()))
    pprint.pformat({line: textwrap.wrap(line, 20) for line in lines})
print(sum(fractions.Fraction(1, n) for n in range(1, 4000)) > 1)
""",
    "test.py": """import argparse, copy, io, inspect, pickle, statistics, tokenize
for _ in range(6):
    tokens = list(tokenize.generate_tokens(io.StringIO(inspect.getsource(argparse)).readline))
    table = copy.deepcopy([{"text": token.string, "at": token.start} for token in tokens])
    pickle._loads(pickle._dumps(table))
    spread = statistics.pstdev(len(row["text"]) for row in table)
print(spread)
""",
    "train.pl": """use Data::Dumper; use Text::Wrap; $Data::Dumper::Useperl = 1;
for my $n (1 .. 150) {
    my %table = map { ("key$_" => [$_, sprintf("%x", $_ * $n), {n => $n}]) } 1 .. 40;
    my $text = wrap("", " ", Dumper(\\%table));
    $total += grep { /\\d+/ } sort split /\\s+/, $text;
}
print $total;
""",
    "test.pl": """use JSON::PP; use Math::BigInt lib => "Calc";
my $json = JSON::PP->new->canonical;
for my $n (1 .. 400) {
    my $rows = [map { {name => "row $_", values => [$_, $n / 4]} } 1 .. 50];
    $total += @{$json->decode($json->encode($rows))} + Math::BigInt->new($n)->bfac->length;
}
print $total;
""",
    "train.lua": """local function tree(d) return d > 0 and {tree(d - 1), tree(d - 1)} or {} end
local function size(t) return t[1] and 1 + size(t[1]) + size(t[2]) or 1 end
local total = 0
for i = 1, 300 do
  local words = {}
  for j = 1, 500 do words[#words + 1] = ("w%d"):format(j * i % 997) end
  table.sort(words)
  for word in table.concat(words, " "):gmatch("%w+") do total = total + #word end
  total = total + size(tree(12))
end
print(total)
""",
    "test.lua": """local Point = {}
Point.__index = Point
function Point.new(x, y) return setmetatable({x = x, y = y}, Point) end
function Point:plus(other) return Point.new(self.x + other.x, self.y + other.y) end
local seen, count, at = {}, 0, Point.new(0, 0)
for i = 1, 1500000 do
  at = at:plus(Point.new(i % 7 - 3, i % 5 - 2))
  local key = at.x .. ":" .. i % 1000
  seen[key] = (seen[key] or 0) + 1
end
for key in pairs(seen) do count = count + #key:upper() end
print(count)
""",
    "train.jq": '[range(60000) | {id: ., name: "n\\(. % 97)", tags: [range(3)]}] '
                '| group_by(.name) | map({name: .[0].name, n: map(.tags | add) | add}) | length',
    "test.jq": 'reduce (range(50000) | [., tostring] | tojson | fromjson) as [$n, $s] ({}; '
               '.[$s[0:2]] += ($s | explode | map(. * $n) | max)) | to_entries | length',
}


def write_sql():
    def lines(name, table, statements, count):
        rows = (statements.format(i=i, j=i * 7919 % count) for i in range(count))
        pathlib.Path(name).write_text("\n".join([table, *rows]).replace("; ", ";\n") + "\n")
    lines("train.sql", "create temp table t(id int primary key, name text, n int); "
          "create index by_name on t(name);",
          "insert into t values({i}, 'n{j}', {j}); update t set n = n + 1 where id = {j}; "
          "select a.name, max(b.n) from t a join t b on b.id = a.n where a.id = {j} group by 1;",
          4000)
    lines("test.sql", "create temp table a(k int primary key, v text); "
          "create temp table b(k int primary key, a int, sum real);",
          "insert into a values({j}, 'v' || {i}); insert into b values({i}, {j}, {i} / 3.0); "
          "select upper(v), sum from b left join a on a.k = b.a where b.k between {j} and {j} + 5 "
          "order by 2 desc; delete from a where k = {i} and length(v) > 4;", 4000)


def output(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip()


def prepare_postgres(program):
    """It refuses to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    os.chmod(".", 0o777)
    subprocess.run([f"{os.path.dirname(program)}/initdb", "-N", "cluster"], user=user,
                   capture_output=True, check=True)
    for side in range(3):
        output("cp", "-a", "cluster", f"cluster-side{side}")
    return user


def command(name, job):
    """The words that run the job, "train" or "test", or None if the program is not installed."""
    if name in ("cc1plus", "gdb") and not shutil.which("g++"):
        return None
    if name == "cc1plus":
        output("g++", "-E", f"{job}.cc", "-o", f"{job}.ii")
        return [output("g++", "-print-prog-name=cc1plus"), "-quiet", "-O1", f"{job}.ii", "-o", "-"]
    if name == "gdb":
        output("g++", "-g", "-fno-eliminate-unused-debug-types", f"{job}.cc", "-o", job)
    postgres = max(glob.glob("/usr/lib/postgresql/*/bin/postgres"), default="postgres")
    words = {
        "clang": ["clang++", "-O1", "-S", f"{job}.cc", "-o", "-"],
        "rustc": ["/usr/bin/rustc", "-O", "-Ccodegen-units=1", "--emit=asm", "--out-dir", "side",
                  f"{job}.rs"],
        "gdb": ["gdb", "-nx", "-batch", "-readnow", "-ex", "info functions ^std::v",
                "-ex", "maint print symbols", job],
        "python3": ["/usr/bin/python3", f"{job}.py"],
        "perl": ["perl", f"{job}.pl"],
        "sqlite3": ["sqlite3", ":memory:", *[f".read {job}.sql", "drop table if exists t",
                                             "drop table if exists a",
                                             "drop table if exists b"] * 4],
        "postgres": [postgres, "--single", "-F", "postgres"],
        "lua": ["lua5.4", f"{job}.lua"],
        "jq": ["jq", "-nf", f"{job}.jq"],
    }[name]
    return words if shutil.which(words[0]) else None


NAMES = "clang cc1plus rustc gdb python3 perl sqlite3 postgres lua jq".split()


def write_inputs():
    for name, text in SOURCES.items():
        pathlib.Path(name).write_text(text)
    write_sql()

"""How much of the time in Debian's stripped codecs is in code that uopscope cannot read, and how
the functions that it finds in a stripped x264 compare with the linker's symbols."""
import os
import pathlib
import random
import shutil
import sys
import tempfile

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent))
from outside_oracles import write_video  # noqa: E402
from sweeps import large, result_of  # noqa: E402

JOBS = {
    "x264": ["x264", "--threads", "1", "--preset", "slower", "-o", "clip.264", "clip.y4m"],
    "dav1d": ["sh", "-c", "for i in $(seq 30); do dav1d --threads 1 -i clip.ivf -o out.yuv; done"],
    "cjpeg": ["sh", "-c", "for i in $(seq 30); do cjpeg -outfile picture.jpg picture.ppm; done"],
    "djpeg": ["sh", "-c", "for i in $(seq 30); do djpeg -outfile out.ppm picture.jpg; done"],
    "openssl": ["openssl", "speed", "-seconds", "1", "-bytes", "4096", "sha512", "aes-128-cbc",
                "ghash", "rsa2048", "ecdhx25519"],
}


def unread_shares():
    print("| Program | Unread | Largest hot function, bytes |\n|---|--:|--:|")
    for name, words in JOBS.items():
        result = result_of("run", "--all", "--", *words)
        time = result["assessment"]
        unread = time["unreadable_share"] / (time["unreadable_share"] + time["examined_share"])
        largest = max(int(row["end"], 16) - int(row["address"], 16)
                      for row in result["functions"] if row["share"] >= 0.005 and row["end"])
        print(f"| {name} | {unread:.1%} | {largest} |", flush=True)


def against_symbols():
    pathlib.Path("encoder.c").write_text("void x264_encoder_close(void *);\n"
                                         "int main(void) { x264_encoder_close(0); }")
    large.output("gcc", "-o", "encoder", "encoder.c", "-l:libx264.a", "-lm")
    large.output("strip", "-o", "stripped", "encoder")
    named = {int(words[0], 16)
             for words in map(str.split, large.output("nm", "encoder").split("\n"))
             if len(words) == 3 and words[1] in "tT" and "." not in words[2]}
    found = {int(row["address"], 16)
             for row in result_of("lint", "--all", "stripped")["functions"]}
    print(f"\nOf {len(named)} functions in x264, {len(named & found)} are found without symbols; "
          f"{len(found - named)} other starts are.")


def main():
    missing = [name for name in [*JOBS, "aomenc"] if not shutil.which(name)]
    if not os.path.isabs(large.output("gcc", "-print-file-name=libx264.a")):
        missing.append("libx264-dev")
    if missing:
        sys.exit(f"needs {', '.join(missing)}")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        write_video("clip.y4m", 60)
        large.output("aomenc", "--rt", "--cpu-used=7", "--target-bitrate=2000",
                     "--ivf", "-o", "clip.ivf", "clip.y4m")
        noise = random.Random(1)
        pathlib.Path("picture.ppm").write_bytes(b"P6 2000 2000 255\n" + bytes(
            (i // 3 % 2000 // 9 + i // 50000 + noise.randrange(24)) % 256 for i in range(12000000)))
        unread_shares()
        against_symbols()


if __name__ == "__main__":
    main()

"""A program whose symbol, path and source would do harm if taken for more than text."""
import pathlib

import oracles
import perfdata
import support

MARKUP = "</script><img src=x onerror=document.title=1337><!--"
SYMBOL = "=1+1," + MARKUP


def recording():
    """A made-up recording of a straddling loop in that program."""
    folder = pathlib.Path("<b onmouseover=alert(1)>; a")
    folder.mkdir()
    source, binary = folder / "-x<i>.s", folder / "@program"
    text = (support.WORKLOADS / "shapes.s").read_text()
    source.write_text(text.replace("xor %eax, %edx", f"xor %eax, %edx # {MARKUP} @SCRIPT@\033[2J"))
    support.tool("gcc", "-g", "-o", binary.resolve(), source.resolve())
    top = oracles.symbols(binary)["straddling_top"][0]
    support.tool("objcopy", "--redefine-sym", f"straddling={'N' * len(SYMBOL)}", binary)
    binary.write_bytes(binary.read_bytes().replace(b"N" * len(SYMBOL), SYMBOL.encode()))
    made_up = perfdata.Recording(binary.resolve(), cpu=perfdata.ZEN4)
    made_up.sample(made_up.cycles(), top, count=200)
    return made_up.write(), top

"""What goes into a page. browser_pages.py looks at how it is drawn."""
import pages
import support

FIXTURES = support.ROOT / "tests" / "fixtures"


def page_of(*words):
    support.uopscope(*words, "--format", "html", "--report", "page.html")
    return pages.result_in()


def test_a_page_holds_the_statements_of_the_text():
    words, _ = pages.linted()
    text = " ".join(support.uopscope(*words, "--top", "10").stdout.split())
    said = page_of(*words)["said"]
    opening = said["verdict"] + said["next"] + said["opening"] + said["hot"]
    assert " ".join(" ".join(each["label"] + each["text"] for each in opening).split()) \
        == text[:text.index(" 1. ")]
    assert all(each["text"] in text for each in said["headline 0"] + said["cures"])


def test_cold_findings_do_not_displace_hot_code():
    path, extents = pages.sampled_gzip()
    result = page_of("report", "--all", "--cpu", "skylake", "-i", path)
    shares = [listing["share"] for listing in result["listings"]]
    assert len(result["findings"]) > 16 and shares == sorted(shares, reverse=True)
    hottest = result["listings"][0]
    assert hottest["address"] == hex(extents[0][0]) and hottest["omitted"]
    assert max(each["samples"] for each in hottest["instructions"]) >= 2000
    assert {row["address"] for row in result["functions"] + result["other_functions"]} == {
        hex(entry) for entry, _ in extents}


def test_samples_heat_their_cell_and_give_no_layout():
    path, extents = pages.sampled_gzip()
    heat = page_of("report", "-i", path)["heat"]
    (module,) = heat["modules"]
    index, _, function = max(module["built"]["cells"], key=lambda cell: cell[1])
    assert index == (extents[0][1] - 100 - int(module["built"]["start"], 16)) // heat["cell_bytes"]
    assert function == hex(extents[0][0]) and not module["laid_out"]["cells"]


def test_the_layout_is_drawn_in_the_order_that_is_exported():
    inputs = ("-i", FIXTURES / "counted-1.data", "--binary-dir", FIXTURES)
    heat = page_of("report", *inputs)["heat"]
    support.uopscope("export", "--to", "order", "-o", "order", *inputs)
    module = heat["modules"][0]
    drawn = list(dict.fromkeys(module["names"][cell[2]] for cell in module["laid_out"]["cells"]))
    with open("order") as order:
        assert len(drawn) > 1 and drawn == [name for name in order.read().split() if name in drawn]
    assert heat["basis"] == "counted" and module["laid_out"]["bytes"] < module["built"]["bytes"]

"""The HTML pages in headless Chromium. `make browser-test` runs this."""
import os
import pathlib
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import hostile
import pages
import perfdata
import recording
import standin
import support


@pytest.fixture(scope="module")
def browser():
    support.need("chromium")
    support.need("chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("--headless", "--disable-gpu", "--disable-background-networking", "--disable-sync",
                 "--disable-component-update", "--disable-dev-shm-usage", "--window-size=1200,700",
                 *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def show(browser):
    """Opens a command's page, and afterwards checks that it logged and fetched nothing."""
    def open_page(command, *words, width=1200, status=0):
        support.uopscope(command, "--format", "html", "--report", "page.html", *words,
                         status=status)
        resize(browser, width)
        browser.get(pathlib.Path("page.html").resolve().as_uri())
        text = browser.execute_script("return document.querySelector('main').innerText")
        assert not any(word in text for word in ("undefined", "NaN", "null", "[object"))
        assert_all_is_said(browser)
        assert_figures_can_be_read(browser)
        return text
    yield open_page
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def assert_all_is_said(browser):
    """Rows, stubs and limits are drawn from their figures, and not from the text's words."""
    drawn = browser.execute_script("return document.querySelector('main').textContent")
    for topic, statements in pages.result_in().get("said", {}).items():
        assert topic in ("rows", "stubs", "limits") or all(
            each["text"] in drawn for each in statements), topic


def assert_figures_can_be_read(browser):
    """Their text is of full size and within the picture, and no label repeats or meets another."""
    faults = browser.execute_script("""
        return [...document.querySelectorAll('figure svg')].flatMap(picture => {
          const frame = picture.getBoundingClientRect();
          const texts = [...picture.querySelectorAll('text')].filter(each => each.textContent);
          const labels = picture.querySelector('.point') ? texts : [];
          const clash = (one, other) => {
            const [a, b] = [one, other].map(each => each.getBoundingClientRect());
            return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom ||
              one.textContent === other.textContent && (a.top === b.top || a.right === b.right);
          };
          return texts.filter(each => {
            const box = each.getBoundingClientRect();
            return parseFloat(getComputedStyle(each).fontSize) * each.getScreenCTM().a < 11.5 ||
              box.left < frame.left - 1 || box.right > frame.right + 1 ||
              labels.some(other => other !== each && clash(each, other));
          }).map(each => each.textContent);
        })""")
    assert faults == []
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def resize(browser, width):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False})


def count(browser, selector):
    return len(browser.find_elements(By.CSS_SELECTOR, selector))


def one(parent, selector):
    return parent.find_element(By.CSS_SELECTOR, selector)


def part(browser, title):
    return browser.find_element(By.XPATH, f'//section[h2="{title}"]')


def rows_of(browser, title):
    """The rows of a section's table that are drawn, as text by column."""
    titles, *rows = browser.execute_script(
        "return [...arguments[0].querySelectorAll('tr')]"
        ".map(row => [...row.cells].map(cell => cell.textContent))", part(browser, title))
    return [dict(zip(titles, row)) for row in rows]


def is_on_screen(browser, element, sideways_only=False):
    return browser.execute_script(
        "const box = arguments[0].getBoundingClientRect();"
        "return box.width > 0 && box.left >= 0 && box.right <= innerWidth &&"
        "(arguments[1] || box.top >= -1 && box.bottom <= innerHeight + 1)", element, sideways_only)


@pytest.mark.parametrize("by_keyboard, width", [(False, 1200), (True, 390)])
def test_a_finding_leads_to_its_code(browser, show, by_keyboard, width):
    path, top = hostile.recording()
    show("report", "-i", path, width=width)
    link = one(browser, ".advice a")
    link.send_keys(Keys.ENTER) if by_keyboard else link.click()
    row = browser.switch_to.active_element
    assert row.text.startswith(hex(top)) and "loop-straddle" in row.text
    assert is_on_screen(browser, row) and is_on_screen(browser, one(row, "div.bad"))
    assert is_on_screen(browser, one(browser, ".flagged"), sideways_only=True)


@pytest.mark.parametrize("case", pages.CASES)
def test_a_page_opens_with_what_the_text_says(browser, show, case):
    words, expected = case()
    in_full = ["--top", "10"] if words[0] in ("report", "lint") else []  # as a page is
    done = support.uopscope(words[0], *in_full, *words[1:], status=None)
    show(*words, status=done.returncode)
    opening, header = pages.opening_of(done.stdout), " ".join(one(browser, "header").text.split())
    assert expected in " ".join(opening) and expected in header
    if words[0] != "compare":  # whose number of pairs follows from the time
        assert [each for each in opening if each not in header] == []


def test_hostile_text_stays_text(browser, show):
    show("report", "-i", hostile.recording()[0])
    for summary in browser.find_elements(By.TAG_NAME, "summary"):
        summary.click()
    assert hostile.SYMBOL in one(browser, "article").text
    assert hostile.MARKUP in browser.find_element(By.CLASS_NAME, "listing").text
    assert count(browser, "img, b, i") == 0 and "1337" != browser.title


def test_the_map_shows_the_loop_across_a_line_and_then_within_one(browser, show):
    show("report", "-i", hostile.recording()[0])
    rows = browser.execute_script(
        "return [...document.querySelectorAll('article figure')].map(map => new Set("
        "[...map.querySelectorAll('g')].filter(each => !/nop|ret/.test(each.textContent))"
        ".flatMap(each => [...each.querySelectorAll('rect')])"
        ".map(box => box.y.baseVal.value)).size)")
    assert rows == [2, 1] and count(browser, ".arrow") == 2


def test_light_and_dark(browser, show):
    show("report", "-i", hostile.recording()[0])
    backgrounds = []
    for scheme in ("dark", "light"):
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        backgrounds.append(browser.execute_script(
            "return Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"))
    assert backgrounds[0] < 64 < 192 < backgrounds[1]


@pytest.fixture(scope="module")
def python_recording(tmp_path_factory):
    recording.need_recording()
    path = tmp_path_factory.mktemp("python") / "python.data"
    support.uopscope(
        "record", "-o", path, "-F", "8000", "--", "/usr/bin/python3", "-c",
        "import json, re; [re.sub('1', '2', json.dumps([n] * 9)) for n in range(90000)]")
    return path


def test_a_large_program_stays_small_and_opens_with_what_is_hot(browser, show, python_recording):
    text = show("report", "--all", "--cpu", "skylake", "-i", python_recording, width=390)
    assert os.path.getsize("page.html") < 2e6 and "annotate lists the other" in text
    hottest = one(browser, "header dd a")
    assert is_on_screen(browser, hottest) and is_on_screen(browser, one(browser, "nav"))
    assert hottest.text == rows_of(browser, "Functions")[0]["function"]
    hottest.click()
    assert browser.switch_to.active_element == one(browser, "article")
    assert count(browser, "nav a") == count(browser, "section")


def test_tables_sort_and_filter_and_back_returns_to_the_row(browser, show, python_recording):
    show("report", "-i", python_recording)
    functions = part(browser, "Functions")
    link = functions.find_elements(By.CSS_SELECTOR, "tbody tr")[8].find_element(By.TAG_NAME, "a")
    link.click()
    assert not is_on_screen(browser, link)
    browser.back()
    recording.wait_until(lambda: browser.switch_to.active_element == link)
    assert is_on_screen(browser, link)

    everything = support.result("report", "--all", "-i", python_recording)["functions"]
    by_address = sorted(int(row["address"], 16) for row in everything if row["address"])
    for expected in (by_address[::-1], by_address):
        functions.find_element(By.XPATH, ".//button[.='address']").click()
        assert [int(row["address"], 16) for row in rows_of(browser, "Functions")] == expected[:15]
    one(functions, "input").send_keys(everything[-1]["name"])
    found = [row["function"] for row in rows_of(browser, "Functions")]
    assert everything[-1]["name"] in found and len(found) < 15


def test_back_returns_to_the_row_after_a_reload(browser, show, python_recording):
    """The row is one that only sorting and Show more bring onto the page."""
    show("report", "--all", "-i", python_recording)
    functions = part(browser, "Functions")
    functions.find_element(By.XPATH, ".//button[.='function']").click()
    while one(functions, ".more").is_displayed():
        one(functions, ".more").click()
    link = functions.find_elements(By.CSS_SELECTOR, "td:nth-child(2) a")[-1]
    name, rows = link.text, rows_of(browser, "Functions")
    assert [row["function"] for row in rows].index(name) >= 15
    link.click()
    browser.refresh()
    assert one(browser.switch_to.active_element, "h3 span").text == name
    browser.back()
    recording.wait_until(lambda: browser.switch_to.active_element.tag_name == "a")
    link = browser.switch_to.active_element
    assert link.text == name and is_on_screen(browser, link)
    assert rows_of(browser, "Functions") == rows


def test_show_more_moves_the_focus_to_the_first_new_row(browser, show):
    show("report", "-i", pages.sampled_gzip()[0])
    functions = part(browser, "Functions")
    one(functions, ".more").send_keys(Keys.ENTER)
    row = functions.find_elements(By.CSS_SELECTOR, "tbody tr")[15]
    assert not one(functions, ".more").is_displayed()
    assert browser.switch_to.active_element == row and is_on_screen(browser, row)


def test_a_link_from_an_address_leads_to_that_code_or_is_no_link(browser, show):
    show("report", "--all", "--cpu", "skylake", "-i", pages.sampled_gzip()[0])
    browser.execute_script("for (const more of document.querySelectorAll('.more'))"
                           "  while (!more.hidden) more.click()")
    assert browser.execute_script(
        "return [...document.querySelectorAll('a')].map(link => link.getAttribute('href'))"
        ".filter(href => !document.getElementById(href.slice(1)))") == []
    cells = browser.execute_script(
        "return [...arguments[0].querySelectorAll('td:nth-child(3)')]"
        ".map(cell => [cell.textContent, cell.querySelector('a')?.getAttribute('href'),"
        "              !!cell.previousSibling.querySelector('a')])",
        part(browser, "32-byte windows"))
    for address, href, _ in cells:
        assert not href or -15 < int(href.split("-")[-1], 16) - int(address, 16) < 32
    assert {bool(href) for _, href, has_listing in cells if has_listing} == {True, False}


def test_long_names_are_short_with_the_whole_at_hand(browser, show):
    pathlib.Path("long.cc").write_text(
        "#include <map>\n#include <string>\n"
        "int main(int, char **v) { std::map<std::string, std::string> m; m[v[0]]; }\n")
    support.tool("g++", "-o", "long", "long.cc")
    (whole,) = [row for row in support.result("lint", "--all", "long")["functions"]
                if "::_M_emplace_hint_unique" in row["name"]]
    made_up = perfdata.Recording(pathlib.Path("long").resolve())
    made_up.sample(made_up.cycles(), int(whole["address"], 16), count=100)
    text = show("report", "-i", made_up.write())
    name = one(part(browser, "Functions"), "td span")
    assert name.text.endswith("_M_emplace_hint_unique<..>") and len(name.text) <= 60
    assert len(whole["symbol"]) > 400 and name.get_attribute("title") == whole["symbol"]
    one(browser, "article > details:last-child summary").click()
    assert "std::char_traits<char>, std::allocator" not in text + one(browser, ".listing").text


def test_minor_findings_give_no_orders(browser, show):
    show("report", "--all", "--cpu", "skylake", "-i", pages.sampled_gzip()[0])
    minor = browser.find_element(By.XPATH, "//h3[.='Minor findings']/following-sibling::div")
    assert count(minor, "tbody tr") > 1 and not re.search("Put the|Insert|nops", minor.text)


@pytest.mark.parametrize("machine, columns", [
    ("skylake", {("Functions", "MITE measured"): "mite_share",
                 ("Loops", "MITE measured"): "mite_share",
                 ("32-byte windows", "DSB misses"): "dsb_misses",
                 ("Branches", "taken"): "taken_rate",
                 ("Branches", "total executions"): "counted_executions"}),
    ("zen3", {("Functions", "op cache misses"): "op_cache_miss_share",
              ("Functions", "mispredicts"): "mispredicts"})])
@pytest.mark.parametrize("width", [1280, 390])
def test_measured_columns(browser, show, build, standin_library, machine, columns, width):
    binary = build("counted.c", "-O1", "-no-pie")
    loop = {name: address for name, address in recording.labels(binary).items()
            if name.startswith(("inner_", "outer_"))}
    standin.Machine(standin_library, machine, **loop).uopscope("record", binary, 0.4)
    result = support.result("report")
    text = show("report", width=width)
    for (title, column), key in columns.items():
        figure = result[title.split()[-1].lower()][0][key]
        shown = rows_of(browser, title)[0][column]
        assert float(shown.rstrip("%")) == pytest.approx(
            figure * (100 if "%" in shown else 1), abs=0.051)
    assert ("from MITE, measured" in text) == (machine == "skylake")
    assert "sampled branch stacks" in text


def test_lint(browser, show):
    show("lint", "--cpu", "skylake", shutil.which("gzip"))
    assert count(browser, ".findings tbody tr") == count(browser, ".findings tbody a") == 10


def assert_verdicts_on_screen(browser):
    verdicts = browser.find_elements(By.XPATH, "//th[.='verdict']")
    assert verdicts and all(is_on_screen(browser, each, sideways_only=True) for each in verdicts)


def test_try_names_both_winners_and_what_it_saved(browser, show, build):
    """The workload's cost follows from its address, so the search ends long before its budget."""
    recording.need_recording()
    os.symlink(shutil.copy(build("moving/aligned.c", "-O2"), "real-file"), "aligned")
    support.uopscope("record", "--count", "-F", "10000", "-o", "train.data", "--", "./aligned")
    text = show("try", "--budget", "3000", "-i", "train.data", "--save", "best", *pages.COST,
                "--", "./aligned", "layout", width=600)
    assert re.search(r"Faster: 6.*Faster: 3.*Together\s+6", one(browser, ".verdict").text, re.S)
    assert re.search(r"uopscope fix --trial.*Saved\s+best", one(browser, "header").text, re.S)
    assert "speed against offset" in text.lower() and count(browser, ".whisker") > 0
    assert "vertical bar is the 95% confidence interval" in text and "dashed line is" in text
    together = part(browser, "Changes together").text
    assert re.search(r"hot: entry at 32 .* 6.000x alone\s+aligned: .* 3.000x alone", together)
    assert "real-file" not in text and "not the number that the command prints" in text
    assert_verdicts_on_screen(browser)


def test_a_long_benchmark_name_leaves_room_for_the_verdict(browser, show):
    report = f"echo Benchmark{'Long' * 30}-8 1000 %d ns/op; echo BenchmarkB-8 1000 50 ns/op"
    show("compare", "--budget", "2", f"sh -c '{report % 100}'", f"sh -c '{report % 80}'", width=600)
    assert_verdicts_on_screen(browser)


def test_compare(browser, show, build):
    recording.need_recording()
    command = f"{build('moving/aligned.c', '-O2')} cost"
    text = show("compare", "--layouts", "--budget", "6", *pages.COST, command, command)
    assert re.search("No difference.*95% interval", one(browser, ".verdict").text)
    assert "median 2000, in the command's own unit" in text
    timed = [each for side in pages.result_in()["sides"] for each in side["placements"]
             if "relative_time" in each]  # as many as the budget allowed
    assert count(browser, ".whisker") == sum("low" in each for each in timed)
    assert ("The dashed line is A as built" in text) == bool(timed)


def test_scale_has_ticks_and_shows_what_it_subtracts(browser, show):
    text = show("scale", "--budget", "2", "--sizes", "1000,2000,4000,8000", "--metric", r"\d+",
                "--", "expr", "{n}", "+", "100")
    assert "exponent 1.00" in text and count(browser, ".point") >= 4
    assert rows_of(browser, "Time by size, in the command's own unit")[-1]["start-up"] == "100"
    for chart in browser.find_elements(By.TAG_NAME, "figure"):
        for axis in ("end", "middle"):
            assert count(chart, f"text.faint[text-anchor={axis}]") >= 3


@pytest.mark.parametrize("width", [1280, 390])
def test_scale_labels_each_size_once_and_gives_the_unit(browser, show, width):
    show("scale", "--budget", "1", "--sizes", "150k,200k,250k,1.5M", *pages.COST, "--", "echo",
         "{n} ns", width=width)
    labels = [each.text for each in one(browser, "figure").find_elements(By.TAG_NAME, "text")]
    assert {"time, in ns", "150k", "1.5M"} <= set(labels)
    assert width == 390 or {"200k", "250k"} <= set(labels)


def test_a_counted_recording(browser, show):
    fixtures = support.ROOT / "tests" / "fixtures"
    text = show("report", "--all", "-i", fixtures / "counted-1.data", "--binary-dir", fixtures)
    assert "16254 instructions" in text and "Per 1,000 instructions" in text
    assert all(title in text for title in ("calls", "MITE simulated", "switches", "not exact"))
    assert "as counted" in text and "After reordering" in text and "The L1i holds 32 KiB" in text
    assert count(browser, ".heat rect") == sum(
        len(module[grid]["cells"]) for module in pages.result_in()["heat"]["modules"]
        for grid in ("built", "laid_out"))


@pytest.mark.parametrize("width", [1280, 390])
def test_a_sweep_is_plotted_with_the_present_place(browser, show, width):
    fixtures = support.ROOT / "tests" / "fixtures"
    text = show("report", "-i", fixtures / "swept-1.data", "--binary-dir", fixtures, width=width)
    assert all(words in text for words in ("address, modulo 64", "now", "advised"))
    assert "may differ from its point" in text
    assert count(browser, ".whisker") >= 63
    resize(browser, 1670 - width)
    browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
    assert_figures_can_be_read(browser)


def test_calibrate_shows_and_claims_only_what_it_measured(browser, show):
    """How much that is depends on the core's other thread."""
    text = show("calibrate", "--budget", "3", width=390, status=None)
    result = pages.result_in()
    assert count(browser, "figure") == sum(map(bool, result["curves"].values()))
    assert count(browser, ".point") == sum(map(len, result["curves"].values()))
    if "calibration" not in result:
        assert "Nothing was measured" in text and count(browser, "table") == 0
        return
    verdict = one(browser, ".verdict").text
    assert f"{len(result['calibration']['penalties'])} of 7 penalties" in verdict
    for row in rows_of(browser, "Capacities and penalties"):
        is_taken = row["reports use"].startswith("measured")
        assert is_taken == (row["figure"] in verdict.partition("value for")[2].partition(".")[0])
        assert not (is_taken and row["measured"] == "not measured")

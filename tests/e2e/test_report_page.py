"""The HTML page, in headless Chromium."""

import itertools
import json
import re
import shutil

import evaluation
import experiments
import models
import openpyxl
import pytest
import saved
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, width=1280, scripts=True, scheme="light", media="screen"):
        tell = self.driver.execute_cdp_cmd
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        tell("Emulation.setDeviceMetricsOverride", size)
        tell("Emulation.setEmulatedMedia", {"media": media, "features": features})
        tell("Emulation.setScriptExecutionDisabled", {"value": not scripts})
        self.driver.get("about:blank")
        self.requests()
        self.driver.get(path.as_uri())
        assert self.requests() <= {path.as_uri(), "data:,"}

    def requests(self):
        events = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        return {event["params"]["request"]["url"] for event in sent}

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.driver.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def table(self):
        """The rows that are on show."""
        keys = self.each("#results th", "e.dataset.key")
        rows = self.each(
            "#results tbody tr", "e.checkVisibility() && [...e.cells].map(c => c.innerText)"
        )
        return [dict(zip(keys, row, strict=True)) for row in rows if row]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-gpu", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def page(browser):
    yield Page(browser)
    assert browser.get_log("browser") == []


def html(im, results, *options):
    im("report", saved.write(im.folder / "r.json", results), "-o", "r.html", *options)
    return im.folder / "r.html"


def assert_shows(page, results):
    """The table has each result's figures, to three digits."""
    shown = {(r["model"], r["target"], r["runtime"], int(r["threads"])): r for r in page.table()}
    assert len(shown) == len(results)
    for result in results:
        names = [result[part]["name"] for part in ("model", "target", "runtime")]
        row = shown[*names, result["settings"]["requested"]["threads"]]
        for key, value in [
            ("median_ms", result["latency_ms"]["median"]),
            ("p99_ms", result["latency_ms"]["p99"]),
            ("throughput_fps", result["throughput_fps"]),
            ("load_ms", result["load_ms"]),
            ("peak_rss_bytes", result["peak_rss_bytes"] / 1e6),
        ]:
            assert float(row[key].replace(",", "")) == pytest.approx(value, rel=0.0051), key


def test_the_main_content_needs_no_script(im, page):
    results = saved.sweep()
    page.open(html(im, results), scripts=False)
    assert_shows(page, results)
    assert not page.one("#filters").is_displayed()
    assert page.each("section", "e.id") == [
        "best",
        "table",
        "sweeps",
        "tradeoff",
        "side-by-side",
        "cases",
        "targets",
    ]
    assert page.texts("#best .winner .badge") == (
        ["1.30 times as fast as the next"] * 2 + ["tie with 1 other case"] * 2
    )
    assert {"threads", "Median latency (ms)"} <= set(page.texts("#sweeps text"))
    assert len(page.texts("#sweeps .whisker")) == len(page.texts("#tradeoff [data-case]")) == 24


def test_sorting_by_mouse_and_keyboard(im, page):
    page.open(html(im, saved.sweep()))
    page.one("[data-key=median_ms]").click()
    medians = [float(row["median_ms"]) for row in page.table()]
    assert medians == sorted(medians) and len(medians) == 24
    page.one("[data-key=median_ms] button").send_keys(Keys.ENTER)
    assert [float(row["median_ms"]) for row in page.table()] == medians[::-1]
    page.one("[data-key=target] button").send_keys(Keys.SPACE)
    assert [row["target"] for row in page.table()] == ["board"] * 12 + ["phone"] * 12


def test_filtering_by_menu_and_search(im, page):
    page.open(html(im, saved.sweep()))
    Select(page.one("select[name=runtime]")).select_by_value("openvino")
    page.one("#filters input").send_keys("SMALL threads=2")
    assert [(row["model"], row["runtime"], row["threads"]) for row in page.table()] == [
        ("small", "openvino", "2")
    ] * 2
    assert page.one("output").text == "2 of 24 cases"
    assert sum(page.each(".case", "e.checkVisibility()")) == 2


def test_a_link_opens_all_about_a_case(im, page):
    layers = [{"name": op.lower(), "op": op, "time_ms": ms} for op, ms in [("Add", 1), ("Conv", 3)]]
    page.open(html(im, [result | {"layers": layers} for result in saved.sweep()]))
    page.one("#best a").send_keys(Keys.ENTER)
    assert page.texts(".case[open] summary span") == ["large on phone: openvino, threads=4"]
    assert page.texts(".case[open] figcaption") == [
        "Distribution",
        "Over time",
        "Temperature",
        "CPU clocks",
    ]
    text = " ".join(page.one(".case[open]").text.split())
    for part in ["Requested Effective threads 4 4", "conv Conv 3.00 ms 75.0%", "bench large.onnx"]:
        assert part in text


def contrast(*colours):
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        return sum(
            k * ((c + 0.055) / 1.055) ** 2.4
            for k, c in zip([0.2126, 0.7152, 0.0722], parts, strict=True)
        )

    low, high = sorted(map(luminance, colours))
    return (high + 0.05) / (low + 0.05)


def test_light_dark_and_print_are_readable(im, page):
    def background():
        (colour,) = page.each("body", "getComputedStyle(e).backgroundColor")
        for ink in set(page.each("h2, a, small, .badge, th", "getComputedStyle(e).color")):
            assert contrast(ink, colour) >= 4.5
        return colour

    path = html(im, saved.sweep() + [saved.failure()])
    page.open(path, scheme="dark")
    dark = background()
    page.one("#theme").click()
    assert contrast(dark, background()) > 10
    page.open(path, width=718, scheme="dark", media="print")
    assert background() == "rgb(255, 255, 255)"
    assert page.each("#results", "e.getBoundingClientRect().right <= innerWidth") == [True]


def test_nothing_sticks_out_on_a_phone(im, page):
    page.open(html(im, saved.sweep() + [saved.result("long" * 30), saved.failure("x" * 300)]), 360)
    page.each("details", "e.open = true")
    assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]


def wide_sweep():
    return [
        saved.result(
            "mobilenet_v3_large_224_minimalistic_int8_per_channel",
            "pixel-8-pro-in-the-lab",
            runtime,
            ms=size * lag / threads,
            processes=5,
            threads=threads,
            precision=precision,
            shape=f"input_images[1,3,{size},{size}]",
            dim=[f"n={size}"] * (runtime == "litert"),
        )
        for runtime, precision, lag in [("onnxruntime", "f32", 1), ("litert", "f16", 2)]
        for size in (128, 16, 512, 1024, 64, 224)
        for threads in (1, 2)
    ]


def test_a_wide_table_is_whole_at_1300_pixels(im, page):
    page.open(html(im, wide_sweep()), 1300)
    assert page.each("#table .scroll", "e.scrollWidth <= e.clientWidth") == [True]


@pytest.mark.parametrize(
    ("setting", "pattern"), [("dim", "n={0}"), ("shape", "input_images[1,3,{0},{0}]")]
)
def test_an_axis_is_in_numeric_order_and_its_labels_stand_apart(im, page, setting, pattern):
    sizes = [128, 16, 512, 1024, 64, 224, 32, 2048]
    page.open(html(im, [saved.result(ms=n, **{setting: pattern.format(n)}) for n in sizes]))
    labels = page.each(
        "#sweeps figure > svg > text",
        "[e.textContent, e.getBoundingClientRect(), e.parentNode.getBoundingClientRect(),"
        " e.getCTM().b / e.getCTM().a, e.getBBox().height * e.parentNode.getCTM().a]",
    )[:-2]
    shown = [int(re.findall(r"\d+", text)[-1]) for text, *_ in labels]
    assert shown == sorted(sizes)
    for _, box, frame, *_ in labels:
        assert box["left"] >= frame["left"] and box["bottom"] <= frame["bottom"]
    for (_, box, _, slope, height), (_, following, *_) in itertools.pairwise(labels):
        gap = (following["right"] - box["right"]) / 2**0.5 - height
        assert (gap if slope else following["left"] - box["right"]) > 0


def test_the_page_says_how_the_gate_came_out(im, page, tmp_path):
    files = [
        saved.write(tmp_path / f"{ms}.json", saved.result(ms=ms, processes=5)) for ms in (10, 20)
    ]
    im("diff", *files, "--fail-if-slower", "5%", "-o", "diff.html", status=3)
    im("report", files[1], "--require", "p99_ms<=15", "-o", "report.html", status=3)
    for name in ("diff.html", "report.html"):
        page.open(tmp_path / name)
        assert page.one("header .badge").text == "The gate tripped."
    assert "p99_ms<=15 does not hold: the figure is 20.1 ms" in page.one("#gate").text


def test_hostile_names_stay_text(im, page):
    page.open(html(im, saved.hostile_results(), "--title", saved.HOSTILE[0]))
    assert page.each("img, script, [onerror]", "e.tagName") == ["SCRIPT"]
    assert page.driver.title == saved.HOSTILE[0]
    for place in [
        "#results a",
        "option",
        ".layers td",
        ".facts dd",
        ".notice",
        "svg title",
        ".legend",
    ]:
        assert all(name in " ".join(page.texts(place)) for name in saved.HOSTILE), place


@pytest.mark.parametrize(
    ("results", "sections", "words"),
    [
        ([], [], "There are no results to show."),
        ([saved.result()], ["cases", "targets"], "Distribution"),
        (
            [saved.failure(threads=1), saved.failure(threads=2)],
            ["notices", "table", "cases", "targets"],
            "Failed in 2 cases: out of memory",
        ),
    ],
)
def test_few_results_give_a_sensible_page(im, page, results, sections, words):
    page.open(html(im, results))
    text = page.one("body").text
    assert page.each("section", "e.id") == sections
    assert words in text and not re.search(r"\b(nan|inf|null)\b", text)


def test_imported_results_are_marked_and_have_no_distribution(im, page, tmp_path):
    (tmp_path / "a.log").write_text(saved.log() + saved.log(30, command="-m net.xml -d GPU"))
    im("import", "a.log", "-o", "a.html")
    page.open(tmp_path / "a.html")
    assert [row["model"] for row in page.table()] == ["net imported"] * 2
    assert page.texts(".case svg") == []


def test_bench_writes_a_page(im, page, tmp_path):
    result = im.json("bench", models.relu(tmp_path / "m.onnx"), "--iterations", 20, "-o", "b.html")
    page.open(tmp_path / "b.html")
    assert page.one("pre").text == result["command"]
    assert page.one(".bins").is_displayed()


def test_profile_writes_its_layers(im, page, tmp_path):
    model = models.chain(tmp_path / "m.onnx", 3)
    result = im.json("profile", model, "--iterations", 20, "-o", "p.html", "-o", "p.xlsx")
    timed = sorted((row for row in result["layers"] if row["time_ms"]), key=lambda r: -r["time_ms"])
    page.open(tmp_path / "p.html")
    assert set(page.texts(".layers td:first-child")) == {row["name"] for row in timed}
    shares = [float(text.rstrip("%")) / 100 for text in page.texts(".layers td:nth-child(5)")]
    assert shares == pytest.approx([row["share"] for row in timed], abs=0.001)
    assert [bool(text) for text in page.texts(".layers td:nth-child(6)")] == [
        bool(row["macs"]) for row in timed
    ]
    assert any(row["macs"] for row in timed)
    assert page.texts(".layers td:nth-child(10)") == [row["bound"] for row in timed]
    assert [tip.split()[0] for tip in page.texts("circle title")] == [r["name"] for r in timed]
    assert page.one("circle").is_displayed() and "memory" in " ".join(page.texts(".large .label"))
    sheet = openpyxl.load_workbook(tmp_path / "p.xlsx")["Layers"]
    assert sheet.max_row == len(result["layers"]) + 1


def shown_change(ratio):
    size = abs(ratio - 1)
    return f"{ratio - 1:+.{2 if size < 0.01 else 1 if size < 1 else 0}%}"


def test_compare_writes_its_interval_and_layers(im, im_plain, page, tmp_path):
    pair = [models.chain(tmp_path / f"m{blocks}.onnx", blocks) for blocks in (2, 4)]
    document = im_plain.json(
        "compare", *pair, "--layers", "--budget", 1, "-o", "c.html", "-o", "c.xlsx"
    )
    (candidate,) = document["candidates"]
    ends = candidate["interval"] or []
    interval = " to ".join(shown_change(end) for end in ends)
    im("report", saved.write(tmp_path / "c.json", document), "-o", "again.html")
    for name in ("c.html", "again.html"):
        page.open(tmp_path / name)
        assert page.one(".verdict h3").text == document["summary"]
        assert page.texts(".changes td")[1:4] == [
            candidate["verdict"],
            shown_change(candidate["ratio"]),
            "very wide" if ends and ends[1] > 1000 * ends[0] else interval,
        ]
        assert "added" in page.texts(".layer-changes td:nth-child(3)")
        assert "ratio_to_best" not in page.table()[0] and not page.texts("#best")
    book = openpyxl.load_workbook(tmp_path / "c.xlsx")
    assert book["Comparison"]["D2"].value == pytest.approx(candidate["ratio"])
    assert [cell.value for cell in book["Layer changes"]["B"][1:]] == [
        layer["name"] for layer in candidate["layers"]
    ]


def test_diff_shows_changed_and_unmatched_cases(im, page, tmp_path):
    def run(name, ms, other):
        repeats = [saved.result(saved.HOSTILE[0], ms=ms + i / 100) for i in range(3)]
        return saved.write(tmp_path / name, [*repeats, saved.result(other)])

    im("diff", run("a.json", 10, "gone"), run("b.json", 20, "fresh"), "-o", "d.html")
    page.open(tmp_path / "d.html")
    assert page.texts(".changes td")[:2] == [saved.HOSTILE[0], "slower"]
    text = page.one(".verdict").text
    assert "Missing: gone" in text and "New: fresh" in text


def test_the_sink_shows_the_store_and_its_history(im_plain, page, tmp_path):
    saved.run_experiment(im_plain)
    store = saved.run_experiment(im_plain)
    stored = saved.sql(store, "SELECT document FROM results ORDER BY number DESC LIMIT 2")
    page.open(tmp_path / "sink.html")
    assert page.one("h1").text == "Nightly"
    assert_shows(page, [json.loads(document) for (document,) in stored])
    assert len(page.texts("#history .mark title")) == 4


def test_quality_is_plotted_against_latency(im_plain, page, tmp_path):
    evaluation.classifier(tmp_path / "exact.onnx")
    evaluation.classifier(tmp_path / "<rough>.onnx", 0.6)
    evaluation.samples(tmp_path)
    names, dataset = ["exact.onnx", "<rough>.onnx"], {"input": "x.npy", "labels": "y.npy"}
    run, report = {"options": {"keep_disturbed": True}}, {"sinks": ["out/r.json", "r.html"]}
    experiments.write(tmp_path, models=names, dataset=dataset, run=run, report=report)
    im_plain("all", *experiments.CONFIG)
    accuracies = [f"{record['top1']:.2%}" for record in experiments.records(tmp_path)]
    page.open(tmp_path / "r.html")
    marks = "#quality figure:first-child > svg .mark"
    assert [tip.split()[-1] for tip in page.texts(marks)] == accuracies
    exact, rough = page.each(marks, "e.getBoundingClientRect().top")
    assert exact < rough

    im_plain("evaluate", *names, "--input", "x.npy", "--labels", "y.npy", "-o", "e.html")
    page.open(tmp_path / "e.html", width=400)
    assert "<rough>.onnx differs from exact.onnx" in page.one("#evaluation h3").text
    assert set(accuracies) <= set(page.texts("td"))
    assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]


def test_tune_draws_its_frontier(im_plain, page, tmp_path):
    names = [evaluation.classifier(tmp_path / n, x) for n, x in [("a.onnx", 0), ("<b>.onnx", 0.6)]]
    fixed = ["--runtime", "onnxruntime", "--threads", 1, "--set", "graph_optimization_level=all"]
    found = im_plain.json("tune", *names, *fixed, "-o", "t.html")
    page.open(tmp_path / "t.html", width=400)
    assert page.one("#answer h3").text == found["summary"]
    assert page.texts("#answer pre")[1] == found["best"]["python"]
    marks = "#frontier figure:last-child > svg .mark"
    assert [tip.split(":")[0] for tip in page.texts(marks)] == ["<b>.onnx", "a.onnx defaults"]
    rough, exact = page.each(marks, "e.getBoundingClientRect().top")
    assert exact < rough
    assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]

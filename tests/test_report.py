"""The page, in a real Chromium."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from corewise.changes import SETTINGS
from corewise.records.exports import ExportUse
from corewise.records.modes import MODES
from corewise.report import exports, page, terminal, words
from corewise.report.answer import answer_for
from corewise.report.charts import Charts
from made_up import cell, machine, outcome, study

HOSTILE = '<img src=x onerror="document.title=1"> $\\frac$ [bold] 模型 \x1b[2J' + "x" * 80
COLOURS_OF_A_PATCH_LINE = """kind => {
    document.body.insertAdjacentHTML("beforeend", `<pre class="diff"><span class="${kind}">`);
    const patch = document.body.lastChild;
    const found = [getComputedStyle(patch.firstChild).color, getComputedStyle(patch).background];
    patch.remove();
    return found.map(colour => colour.match(/\\d+/g).slice(0, 3).map(part => part / 255));
}"""


def luminance(colour):
    red, green, blue = (part**2.2 for part in colour)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def training():
    cells = [
        outcome(
            cell(mode, threads, env={"A": HOSTILE} if mode == "ddp" else {}),
            threads**0.8,
            on=machine(8),
            loss=1.0,
        )
        for mode in ("intra_op", "ddp")
        for threads in (2, 4, 8, 16)
    ]
    best = outcome(cell("intra_op", 8), 5.0, "confirm", on=machine(8))
    return answer_for(
        study(outcome(cell("default"), 1.0, on=machine(8)), *cells, best, name=HOSTILE)
    )


@pytest.fixture(scope="module")
def browser_page(tmp_path_factory):
    chromium = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(page.render([training()]))
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=chromium).new_page()
        opened.requested = []
        opened.on("request", lambda request: opened.requested.append(request.url))
        opened.goto(path.as_uri())
        yield opened


@pytest.mark.xdist_group("browser")
class TestThePage:
    @pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 844)])
    def test_the_first_screen_is_the_answer_and_nothing_spills_sideways(
        self, browser_page, width, height
    ):
        browser_page.set_viewport_size({"width": width, "height": height})
        assert browser_page.inner_text(".headline") == "5.00× as fast with 8 native threads."
        for part in (".headline", ".why"):
            box = browser_page.locator(part).bounding_box()
            assert box["y"] + box["height"] < height
        assert browser_page.evaluate("document.documentElement.scrollWidth") <= width

    def test_it_is_one_offline_file_whose_charts_all_draw(self, browser_page):
        assert len([url for url in browser_page.requested if not url.startswith("data:")]) == 1
        assert (
            browser_page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 7
        )
        assert "Training loss" in browser_page.locator("h4").all_inner_texts()

    @pytest.mark.parametrize("kind", ["added", "removed"])
    def test_a_patchs_lines_stand_out_from_their_ground(self, browser_page, kind):
        text, ground = browser_page.evaluate(COLOURS_OF_A_PATCH_LINE, kind)
        darker, lighter = sorted([luminance(text), luminance(ground)])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5  # WCAG's least for small text

    def test_the_button_copies_the_fix(self, browser_page):
        browser_page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        browser_page.get_by_role("button").first.click()
        browser_page.get_by_text("Copied").wait_for()
        copied = browser_page.evaluate("navigator.clipboard.readText()")
        assert copied == training().best.steps

    def test_users_text_stays_text(self, browser_page):
        assert browser_page.title() == "corewise report"
        assert browser_page.inner_text(".name").startswith("<img src=x onerror=")

    def test_counts_above_the_cores_are_marked_and_not_fitted(self, browser_page):
        text = browser_page.inner_text("main")
        assert text.count("more threads than cores") >= 2
        assert "Scaling of native threads, up to 8 and no further" in text


def test_one_count_draws_no_curve_and_one_way_no_chart():
    today, threads = outcome(cell("default"), 1.0), outcome(cell("intra_op", 2), 1.5)
    titles = [chart.title for chart in Charts(study(today, threads)).all()]
    assert titles == [
        "Speedup beside cores busy",
        "Where the cores go",
        "Latency against throughput",
    ]
    assert list(Charts(study(today)).all()) == []


def test_no_two_settings_share_a_value_that_stands_alone_in_a_short_label():
    named = [one for one in SETTINGS.values() if isinstance(one.values, tuple)]
    values = [value for one in named for value in one.values if value != one.default]
    assert len(set(values)) == len(values)


@pytest.mark.parametrize(
    ("of", "expected"),
    [
        (cell("multiprocessing", 2, runtime="onnxruntime"), "2 processes + ONNX Runtime"),
        (cell("default", gc_collect=False), "no gc.collect()"),
        (cell("default", allocator="retain"), "memory kept for reuse"),
        (
            cell("default", allocator="tcmalloc", channels_last=True),
            "tcmalloc + images in channels_last order",
        ),
        (cell("default", env={"A": "1"}), "A=1"),
    ],
)
def test_a_sentence_names_a_change_in_plain_words(of, expected):
    assert words.describe(of) == expected


def test_the_page_says_once_why_only_a_part_is_exported():
    use = ExportUse("onnxruntime", "Net", "it returns a Box", "a/model.onnx", "Body", 0.9, calls=8)
    uses = {2: use, 4: replace(use, left_to_torch={"another shape": 2})}
    slower = [
        outcome(cell("intra_op", threads, runtime="onnxruntime"), 0.5, exports=[one])
        for threads, one in uses.items()
    ]
    text = page.render([answer_for(study(outcome(cell("default"), 1.0), *slower))])
    assert text.count("the rest of Net stays in torch, since it returns a Box") == 1
    assert text.count("2 of 8 calls went to torch: another shape") == 1


def test_the_cost_of_an_export_has_its_peak_memory():
    use = ExportUse("onnxruntime", "Net", "", "a/model.onnx", export_s=5.0, export_peak_mb=415.2)
    faster = outcome(cell("intra_op", 2, runtime="onnxruntime"), 2.0, exports=[use])
    assert "exports the model in 5.0 s with a peak of at least 415 MiB" in exports.cost(faster)


def test_every_mode_has_a_colour_of_its_own():
    assert len({mode.colour for mode in MODES.values()}) == len(MODES)


def test_the_terminal_reads_no_markup_and_passes_no_escape(tmp_path):
    text = terminal.summary([training()], tmp_path)
    assert "[bold]" in text and "\x1b[2J" not in text


@pytest.mark.parametrize(("lines", "has_every_row"), [(60, True), (18, False)])
def test_the_terminals_answer_fits_the_screen_and_keeps_the_fix(monkeypatch, lines, has_every_row):
    monkeypatch.setenv("LINES", str(lines))
    monkeypatch.setenv("COLUMNS", "100")
    answer = training()
    text = terminal.summary([answer], Path("report.html"))
    assert text.count("\n") < lines
    assert answer.best.steps.splitlines()[-1] in text
    assert ("2 native threads" in text) == has_every_row


def test_several_machines_stand_side_by_side(monkeypatch):
    monkeypatch.setattr(page, "MOST_CHARTED", 0)
    html = page.render(
        [answer_for(study(outcome(cell("default"), 1.0, on=machine(n)))) for n in (4, 64)]
    )
    assert html.count('class="card ') == 2
    assert "w on Made-up, 4 cores" in html and "w on Made-up, 64 cores" in html

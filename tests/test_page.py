"""report.html, in a browser with no network."""

import csv
import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import dlbench
from conftest import TINY_SUITE, invoke, learner_source
from dlbench.report import write_report
from dlbench.store.folder import Folder
from dlbench.store.reading import Store

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")

REFERENCE = Path(__file__).parents[1] / "results" / "reference"
ODD = "<script>hacked=1</script>"
LEARNERS = {
    "raises": "raise ValueError('<b>singular</b>')\nyield",
    "hangs": "time.sleep(99)\nyield",
}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a copy of a report, away from its folder. It may neither fetch nor raise anything."""
    contexts, faults = [], []

    def open_page(folder, **options):
        permissions = ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(offline=True, permissions=permissions, **options))
        page, copy = (
            contexts[-1].new_page(),
            shutil.copy(folder / "report.html", tmp_path / "a.html"),
        )
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.goto(copy.as_uri())
        assert page.evaluate("performance.getEntriesByType('resource').length") == 0
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """A sweep with a test against ak-svd, and a learner whose name is markup."""
    folder = tmp_path_factory.mktemp("swept")
    (folder / "tiny.toml").write_text(TINY_SUITE)
    (folder / "odd.py").write_text(learner_source(ODD))
    options = {"settings": {"sparsity": [1, 2, 3]}, "seeds": 3, "against": "ak-svd"}
    rivals = {"algorithms": ["ak-svd", "1onb", "dct", ODD], "plugins": folder / "odd.py"}
    dlbench.run(folder / "tiny.toml", folder / "out", **rivals, **options)
    return folder / "out"


def column(table, place):
    return table.locator(f"tbody td:nth-child({place + 1})").all_text_contents()


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def test_a_task_has_its_verdict_table_and_figures_together(visit, swept):
    page = visit(swept)
    task = page.locator("section.task")
    expect(task.locator("summary", has_text="Based on 3 seeds")).to_have_count(3)
    expect(task.locator(".verdict")).to_contain_text("paired t-tests")
    assert ODD in column(task.locator("table").first, 0) and not page.evaluate("'hacked' in window")
    assert task.locator("figure svg").count() == len(list(swept.glob("figures/*.png")))
    assert "--against ak-svd" in page.locator("#provenance code").inner_text()
    assert str(swept.parent) not in page.content()


def test_a_name_leads_to_what_the_plugin_says_of_itself(visit, swept):
    page = visit(swept)
    meaning = page.locator("#algorithms details", has_text="ak-svd.").locator("dd").first
    expect(meaning).to_be_hidden()
    page.locator("td a", has_text="ak-svd").first.click()
    expect(meaning).to_be_in_viewport()
    assert meaning.inner_text() in " ".join(invoke("list", "ak-svd").output.split())
    for heading in page.locator("section.task th.n").all():
        assert heading.get_attribute("title"), heading.text_content()


def test_curves_can_be_hidden_and_shown(visit, swept):
    page = visit(swept)
    box = page.get_by_label("ak-svd", exact=True)
    number, figure = box.get_attribute("value"), page.locator("figure").first
    own = figure.locator(f'[data-series="{number}"]').first
    other = figure.locator(f'[data-series]:not([data-series="{number}"])').first
    box.uncheck()
    expect(own).to_be_hidden()
    expect(other).to_be_visible()
    figure.locator(f'[data-key="{number}"] text').click()
    expect(own).to_be_visible()
    expect(box).to_be_checked()
    page.get_by_role("button", name="None").click()
    expect(other).to_be_hidden()
    page.get_by_role("button", name="All", exact=True).click()
    expect(other).to_be_visible()


def test_a_table_can_be_taken_away(visit, swept):
    page = visit(swept)
    result = page.locator(".result").first
    taken = pd.read_csv(io.BytesIO(saved(page, result.get_by_text("Save CSV"))), index_col=0)
    means = dlbench.load_results(swept).query("sparsity == 2").groupby("algorithm")["rmse"].mean()
    assert (abs(taken["sparsity = 2"] - means[taken.index]) <= taken["sparsity = 2 ±"]).sum() == 4

    def copied(name):
        result.get_by_role("button", name=name, exact=True).click()
        expect(result.get_by_text("Copied").last).to_be_visible()
        expect(result.get_by_role("button", name=name, exact=True)).to_be_visible()
        return page.evaluate("navigator.clipboard.readText()")

    assert next(csv.reader([copied("Copy").splitlines()[0]], delimiter="\t"))[1:] == list(taken)
    latex = swept / "latex" / "representation-by-sparsity.tex"
    assert copied("Copy LaTeX") == latex.read_text("utf-8")


def test_a_figure_can_be_taken_away_as_it_is_shown(visit, swept):
    page = visit(swept)
    figure = page.locator("figure").first

    def ink():
        image = Image.open(io.BytesIO(saved(page, figure.get_by_text("Save PNG"))))
        assert image.width > 1000
        return (np.asarray(image.convert("L")) < 250).mean()

    whole = ink()
    page.get_by_role("button", name="None").click()
    assert 0 < ink() < 0.8 * whole
    assert saved(page, figure.get_by_text("Save SVG")).startswith(b"<svg")
    assert len(pd.read_csv(io.BytesIO(saved(page, figure.get_by_text("Save CSV"))))) == 12
    figure.get_by_role("button", name="Copy").click()
    expect(figure.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.read().then(([x]) => x.types)") == ["image/png"]


def test_it_fits_a_phone_and_reads_in_the_dark_and_in_print(visit, swept):
    page = visit(swept, viewport={"width": 360, "height": 700}, color_scheme="dark")
    page.evaluate("document.querySelectorAll('details').forEach((x) => (x.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    def lightness(selector, part):
        colour = page.locator(selector).first.evaluate(f"(x) => getComputedStyle(x).{part}")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert lightness("body", "backgroundColor") < 50 and lightness("svg text", "fill") > 200
    page.emulate_media(media="print")
    assert lightness("body", "color") < 50 and lightness("svg text", "fill") < 50
    expect(page.locator(".tools").first).to_be_hidden()


def test_failed_and_timed_out_cases_are_told(visit, tiny_suite, tmp_path):
    files = [tmp_path / f"{name}.py" for name in ("raises", "hangs")]
    for file in files:
        file.write_text(learner_source(file.stem, LEARNERS[file.stem]))
    dlbench.run(tiny_suite, tmp_path / "out", plugins=files, timeout=4)
    page = visit(tmp_path / "out")
    expect(page.locator(".alert")).to_contain_text("2 of the cases failed")
    expect(page.locator(".verdict")).to_contain_text("Only ak-svd ran. Based on 1 seed. Cases of")
    page.get_by_text("The reasons are below").click()
    table = page.locator("#failures table")
    expect(table).to_be_in_viewport()
    told = dict(zip(column(table, 1), column(table, 0), strict=True))
    assert told == {"raises": "error", "hangs": "timeout"}
    assert any("<b>singular</b>" in reason for reason in column(table, 3))


def test_gpu_rows_stand_apart_from_cpu_rows(visit, swept, tmp_path):
    run = Store(swept).load()
    cpu = run.table.query("algorithm == 'ak-svd' and sparsity == 2").assign(learn_seconds=20.0)
    gpu = cpu.assign(device="gpu", hardware="A card", learn_seconds=0.25, transfer_seconds=0.012)
    with Folder(tmp_path / "out") as folder:
        write_report(replace(run, table=pd.concat([cpu, gpu], ignore_index=True)), folder)
    page = visit(tmp_path / "out")
    table = page.locator("section.task table").first
    place = table.locator("th").all_text_contents().index("learning (s)")
    times = dict(zip(column(table, 0), column(table, place), strict=True))
    assert {k: float(v.split()[0]) for k, v in times.items()} == {
        "ak-svd": 20,
        "ak-svd (gpu)": 0.25,
    }
    expect(table.locator("th", has_text="transfer")).to_have_count(1)
    expect(page.get_by_label("ak-svd (gpu)")).to_be_checked()


SORT_EVERY_COLUMN = """() => [...document.querySelectorAll("table.sortable th")].map((heading) => {
  const shown = () => {
    heading.click();
    const { rows } = heading.closest("table").tBodies[0];
    return [...rows].map((row) => row.cells[heading.cellIndex].textContent);
  };
  return [heading.textContent, shown(), shown()];
})"""


def test_every_column_of_numbers_sorts_as_numbers_in_the_page_of_all(visit, tmp_path):
    run = Store(REFERENCE / "all").load()
    row = run.table.iloc[[0]].assign(status="error")
    failures = [row.assign(reason=str(n), seed=9 + i) for n in (9, 10, 100) for i in range(n)]
    table = pd.concat([run.table, *failures], ignore_index=True).assign(against="mini-batch")
    with Folder(tmp_path / "out") as folder:
        write_report(replace(run, table=table.assign(reason="x" + table["reason"])), folder)
    assert (tmp_path / "out" / "report.html").stat().st_size < 5e6
    checked = set()
    for heading, *orders in visit(tmp_path / "out").evaluate(SORT_EVERY_COLUMN):
        cells = [pd.Series([x.strip("< !") for x in order if x], dtype=str) for order in orders]
        up, down = (x.str.replace(",", "").str.split(" ± ").str[0] for x in cells)
        if pd.to_numeric(up, errors="coerce").notna().all():
            for texts, sign in ((up, 1), (down, -1)):
                # Two means may be rounded to different digits, and so seem out of order.
                unit = (
                    10.0 ** -texts.str.partition(".")[2].str.len().to_numpy() if len(texts) else 0
                )
                values = sign * texts.astype(float).to_numpy()
                assert ((values + unit / 2)[1:] >= (values - unit / 2)[:-1] - 1e-12).all(), heading
            checked.add(heading)
    assert {"cases", "p", "stored numbers", "tasks"} <= checked


def test_a_papers_page_opens_with_whether_it_reproduced(visit, tmp_path):
    run = Store(REFERENCE / "pairwise-paper").load()
    far = run.table.assign(
        psnr=run.table["psnr"].mask(run.table["image"] == "boat", lambda x: x - 2)
    )
    for table, style in ((run.table, "verdict"), (far, "alert")):
        with Folder(tmp_path / style) as folder:
            write_report(replace(run, table=table), folder)
        page = visit(tmp_path / style)
        expect(page.locator("h1 + #reproduction")).to_have_class(style)
        expect(page.locator("td.marked")).to_have_count(2)  # one for PSNR, and one for SSIM
    gaps = (far["psnr"] - far["published_psnr"]).groupby(
        [far[x] for x in ("algorithm", "sigma", "image")]
    )
    expect(page.locator("td.marked").first).to_have_text(f"! {gaps.mean().min():+.2f}")

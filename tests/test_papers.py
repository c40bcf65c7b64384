"""A few cells of each paper's tables, and the image sets that they need."""

import functools
import hashlib
import http.server
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dlbench
from dlbench.report import labels, paper_grids
from dlbench.store.catalogue import built_in as built_in_tasks
from dlbench_datasets import research

pytestmark = pytest.mark.usefixtures("no_report")
needs_images = pytest.mark.skipif(
    not Path(os.environ.get("DLBENCH_DATA", "/none"), "sipi").is_dir(),
    reason="needs the sipi and classic5 images under DLBENCH_DATA",
)


@needs_images
def test_cells_of_the_composite_paper(tmp_path):
    table = dlbench.run("composite-paper", tmp_path, settings={"snr_db": 20, "sparsity": 4})
    cells = table[table["published_rmse"].notna()]
    assert cells["table"].value_counts().to_dict() == {"Table III": 7, "Table VI": 5}
    assert (cells["rmse"] / cells["published_rmse"]).between(0.95, 1.02).all()
    row = cells[cells["table"] == "Table III"].set_index("algorithm")
    assert row.at["ak-c", "rmse"] < row.at["ak-svd", "rmse"]
    # The external union was learned once, and each case that used it reports what that cost.
    costs = row.loc[["sbo-c1", "sbo-c", "s-ak"], "external_seconds"]
    assert (costs == row.at["sbo", "learn_seconds"]).all()
    assert (row.loc[costs.index, "learn_seconds"] > costs).all()
    grid = next(paper_grids.grids(labels.labelled(table), built_in_tasks()))
    assert [cell.text for cell in grid.rows[1][2:5]] == ["paper", "0.0490", "0.0473"]


@needs_images
def test_cells_of_the_poster(tmp_path):
    settings = {"sigma": [10, 50], "image": "barbara"}
    table = dlbench.run(
        "pairwise-paper", tmp_path, tasks="image-denoising", settings=settings, seeds=1
    )
    cells = table[table["published_psnr"].notna()]
    assert len(cells) == 4
    assert (cells["psnr"] - cells["published_psnr"]).between(-0.2, 0.4).all()
    assert (cells["ssim"] - cells["published_ssim"]).between(-0.01, 0.02).all()


def test_other_data_gets_no_published_column(tmp_path):
    settings = {"snr_db": 20, "sparsity": 4}
    table = dlbench.run(
        "composite-paper", tmp_path, algorithms="sbo", datasets="photos", settings=settings
    )
    assert (table["status"] == "ok").all() and table["published_rmse"].isna().all()
    assert len(next(paper_grids.grids(labels.labelled(table), built_in_tasks())).rows) == 1


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server with a set of one image, and the list of what it was asked for."""
    served, asked = tmp_path / "served", []
    served.mkdir()
    Image.fromarray(np.array([[0, 255]], np.uint8)).save(served / "01.png")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=served)
    ) as web:
        checksum = hashlib.sha256((served / "01.png").read_bytes()).hexdigest()
        url = f"http://127.0.0.1:{web.server_port}/01.png"
        (tmp_path / "manifest.csv").write_text(
            f"set,file,sha256,url\nset12,01.png,{checksum},{url}\n"
        )
        monkeypatch.setattr(research, "MANIFEST", tmp_path / "manifest.csv")
        monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
        monkeypatch.setenv("DLBENCH_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=web.serve_forever, daemon=True).start()
        yield served / "01.png", asked
        web.shutdown()


def test_a_set_is_downloaded_once(server):
    assert research.Set12().images()["01"].tolist() == [[0, 1]]
    assert research.locate("set12")[0].is_file()
    assert server[1] == ["/01.png"]


def test_local_files_come_first_and_are_checked(server, tmp_path):
    local = tmp_path / "data" / "set12" / "01.png"
    local.parent.mkdir(parents=True)
    local.write_bytes(server[0].read_bytes())
    assert research.locate("set12") == [local] and server[1] == []
    local.write_bytes(b"something else")
    with pytest.raises(dlbench.InputError, match="SHA-256"):
        research.locate("set12")
    assert local.read_bytes() == b"something else"


@pytest.mark.parametrize("fault", ["missing", "altered"])
def test_a_failed_download_says_which_files_go_where(server, tmp_path, fault):
    server[0].unlink() if fault == "missing" else server[0].write_bytes(b"other")
    with pytest.raises(dlbench.Unavailable, match=r"01\.png +http://127") as caught:
        research.locate("set12")
    assert str(tmp_path / "data" / "set12") in str(caught.value)
    assert ("checksum" in str(caught.value)) == (fault == "altered")

"""Users' files and tables of signals, as people really save them."""

import shlex

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from PIL import Image

import dlbench
from conftest import invoke
from dlbench import InputError
from dlbench.data import signal_files
from dlbench.data.user_data import open_data
from dlbench.harness import suite

TABLE = np.round(np.random.default_rng(0).normal(size=(12, 3)) * 10, 2)
PLAIN = "".join(",".join(map(str, row)) + "\n" for row in TABLE)
GERMAN = PLAIN.replace(",", ";").replace(".", ",")


def read(path, variable, signals_in, **options):
    return signal_files.as_signals(path, signal_files.load(path, variable, **options), signals_in)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeffa,b,c\r\n" + PLAIN.replace("\n", "\r\n"),
        "Measured in May, indoors\n\nx 1,x 2,µ\n" + PLAIN.replace("\n", ",,\n\n") + ",,\n",
        "sep=;\na;b;c\n" + GERMAN,
        GERMAN.replace(";", "\t"),
        PLAIN.replace(",", ", "),
        PLAIN.replace(",", " , "),
        GERMAN.replace(";", "  "),
        "# from savetxt\n" + PLAIN.replace(",", "   "),
        pd.DataFrame(TABLE).to_csv(),
        pd.DataFrame(TABLE, columns=["time_1", "sample_2", "width"]).to_csv(index=False),
        pd.DataFrame(TABLE, columns=list("abc")).to_csv(quoting=1),
        pd.DataFrame(TABLE, columns=list("abc")).to_csv(index=False, decimal=","),
    ],
    ids=range(13),
)
def test_every_csv_dialect_gives_the_same_signals(tmp_path, text):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    assert_array_equal(read(tmp_path / "rows.csv", None, None)[0], TABLE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1,x,3\n" + PLAIN.encode(), "line 1, column 2: 'x'"),
        (PLAIN.encode() + b"1,,3\n", "line 13, column 2: the cell is empty"),
        (PLAIN.encode() + b"1,2\n", "line 13 has 2 values"),
        (PLAIN.encode() + b"1,2,NaN\n", "not a finite number"),
        (b"1.234;5;6\n" + GERMAN.encode(), "thousands"),
        (b'"1,234",5\n7,8\n9,1\n', "decimals or thousands"),
        (PLAIN.encode("utf-16"), "UTF-8"),
        (PLAIN.encode() + b"#DIV/0!,2,3\n", "line 13, column 1"),
        (b"a,b\n", "no row of numbers"),
    ],
)
def test_an_unclear_csv_names_the_cause(tmp_path, content, message):
    (tmp_path / "rows.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "rows.csv", None, None)


def test_variables_and_orientation_are_asked_for_only_when_unclear(tmp_path):
    scipy.io.savemat(tmp_path / "one.mat", {"Y": TABLE.T, "n": 3, "note": "text"})
    np.savez(tmp_path / "one.npz", y=TABLE, labels=np.array([{}] * 12))
    np.savez(tmp_path / "two.npz", y=TABLE, z=TABLE + 1)
    np.save(tmp_path / "wide.npy", TABLE.T)
    np.save(tmp_path / "pickled.npy", np.array([[{}] * 2] * 9))
    for name, *answers in [
        ("one.mat", None, None),
        ("one.npz", None, None),
        ("two.npz", "y", None),
        ("wide.npy", None, "columns"),
    ]:
        assert_array_equal(read(tmp_path / name, *answers)[0], TABLE)
    for name, question in [
        ("two.npz", "--variable"),
        ("wide.npy", "--signals-in"),
        ("pickled.npy", "objects"),
    ]:
        with pytest.raises(InputError, match=question):
            read(tmp_path / name, None, None)


def test_a_suite_saved_on_windows_is_the_same_suite(tiny_suite):
    expected = suite.load(tiny_suite)
    tiny_suite.write_bytes(("\ufeff" + tiny_suite.read_text().replace("\n", "\r\n\r\n")).encode())
    assert suite.load(tiny_suite) == expected
    tiny_suite.write_bytes(tiny_suite.read_text().encode("utf-16"))
    with pytest.raises(InputError, match="UTF-8"):
        suite.load(tiny_suite)


@pytest.fixture
def learn(tmp_path, monkeypatch):
    """Runs `dlbench learn` on a file, and returns the signals that it learns from, or its error."""
    seen = []

    def record(rows, *_, **__):
        seen.append(np.array(rows))
        return dlbench.Dense(np.eye(rows.shape[1]))

    def run(content, *options):
        path = tmp_path / content if content.endswith((".npy", ".mat")) else tmp_path / "rows.csv"
        if path.suffix == ".csv":
            path.write_text(content)
        done = invoke("learn", path, "-o", tmp_path / "d.npz", "--set", "sparsity=1", *options)
        return seen[-1] if done.exit_code == 0 else done.output

    monkeypatch.setattr("dlbench.api.learning.learn", record)
    return run


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


WIDE = np.random.default_rng(1).normal(size=(40, 8))
COUNTS = np.random.default_rng(1).integers(0, 256, (40, 8))


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2, 3], [4, 5, 6], [7, 8, 9], [2, 2, 5]],
        WIDE,
        COUNTS,
        COUNTS % 2,
        np.sort(WIDE),
        1000 + WIDE,
        [[0] * 8, *WIDE],
        np.arange(60).reshape(20, 3) + 5,
    ],
    ids=range(8),
)
def test_a_clean_csv_needs_no_option_and_loses_no_digit(learn, rows):
    assert_array_equal(learn(as_csv(rows)), rows)


@pytest.mark.parametrize(
    ("first", "rows"),
    [
        (range(400, 480, 10), WIDE),
        (range(400, 480, 10), COUNTS * 4),
        (range(400, 480, 10), np.sort(WIDE)),
        (range(8), WIDE),
        (range(1, 9), COUNTS),
        (range(2), COUNTS[:, :2]),
        (np.linspace(0, 1, 8), WIDE),
        (np.geomspace(4000, 400, 8), WIDE),
        ([1007, 1003, 1011], WIDE[:, :3]),
        ([450.5, 532.1, 650.2], WIDE[:, :3]),
    ],
    ids=range(10),
)
def test_a_first_row_that_could_be_a_header_is_asked_about(learn, first, rows):
    text = "A title\n" + as_csv([first, *rows])
    assert "--header" in str(learn(text)) and "--no-header" in learn(text)
    assert_array_equal(learn(text, "--header"), rows)
    assert_array_equal(learn(text, "--no-header"), [first, *rows])


def test_a_header_of_words_and_numbers(learn):
    text = as_csv([["sample_id", *range(400, 480, 10)], *([i, *x] for i, x in enumerate(WIDE))])
    assert "--header" in learn(text)
    assert "--ignore-column sample_id" in learn(text, "--header")
    assert_array_equal(learn(text, "--header", "--ignore-column", "sample_id"), WIDE)
    assert_array_equal(learn(as_csv(["abcdefgh", *WIDE]), "--header"), WIDE)
    assert "line 2" in learn(as_csv(["abcdefgh", range(400, 480, 10), *WIDE]))


SHUFFLED = np.random.default_rng(2).permutation(40)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("sample_id", SHUFFLED),
        ("SampleID", SHUFFLED),
        ("Time (s)", SHUFFLED / 7),
        ("timestamp", 1.7e9 + SHUFFLED),
        ("label", SHUFFLED % 3),
        ("t", np.arange(40) / 100),
        ("depth", -np.sqrt(np.arange(40) // 2)),
        (None, np.arange(40) + 1001),
        (None, np.sqrt(np.arange(40))),
        (None, SHUFFLED),
    ],
)
@pytest.mark.parametrize("place", [0, 8])
def test_a_column_that_could_be_labels_is_asked_about(learn, name, column, place):
    table = pd.DataFrame(WIDE, columns=list("abcdefgh"))
    table.insert(place, name, column)
    text, name = table.to_csv(index=False, header=bool(name)), name or str(place + 1)
    assert f"--ignore-column {shlex.quote(name)}" in str(learn(text))
    assert_array_equal(learn(text, "--ignore-column", name), WIDE)
    assert_array_equal(learn(text, "--keep-columns"), table)


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_columns_of_text_can_be_left_out(learn, style):
    table = pd.DataFrame(WIDE, columns=list("abcdefgh"))
    table.insert(0, "when", pd.date_range("2024-05-01", periods=40, freq="1500ms"))
    table["notes"] = ["", "fine; or, so"] * 20
    text = table.to_csv(index=False, **style)
    assert "--ignore-column when" in learn(text)
    assert_array_equal(learn(text, "--ignore-column", "when", "--ignore-column", 10), WIDE)
    assert "Did you mean 'when'" in learn(text, "--ignore-column", "wen")


def test_a_matrix_is_found_in_structs_and_cells(learn, tmp_path):
    scipy.io.savemat(tmp_path / "one.mat", {"s": {"rate": 5, "raw": {"Y": WIDE.T, "by": "me"}}})
    assert_array_equal(learn("one.mat"), WIDE)
    cell = np.empty(2, object)
    cell[:] = [WIDE.T, {"Y": COUNTS.T}]
    scipy.io.savemat(tmp_path / "two.mat", {"c": cell})
    assert "c.1 (8, 40), c.2.Y (8, 40)" in learn("two.mat")
    assert_array_equal(learn("two.mat", "--variable", "c.2.Y"), COUNTS)
    scipy.io.savemat(tmp_path / "none.mat", {"s": {"rate": 5}})
    assert "no matrix" in learn("none.mat")


@pytest.mark.parametrize("name", ["cube.npy", "cube.mat"])
@pytest.mark.parametrize(
    "shape", [(64, 64, 31), (512, 512, 3), (95, 95, 156), (1000, 40, 31), (224, 50, 50)]
)
def test_a_cube_is_not_taken_for_patches(tmp_path, name, shape):
    cube = np.ones(shape, np.uint8)
    np.save(tmp_path / "cube.npy", cube)
    scipy.io.savemat(tmp_path / "cube.mat", {"cube": cube})
    with pytest.raises(
        InputError, match=r"patches, an image with bands, or a volume.*--signals-in"
    ):
        open_data(tmp_path / name, None, None, print)
    assert open_data(tmp_path / name, None, "rows", print).patch_shape == shape[1:]


@pytest.mark.parametrize("shape", [(5000, 8, 8), (100, 8, 8), (500, 6, 10), (600, 28, 28)])
def test_an_evident_stack_of_patches_needs_no_option(learn, tmp_path, rng, shape):
    stack = rng.standard_normal(shape)
    np.save(tmp_path / "stack.npy", stack)
    scipy.io.savemat(tmp_path / "stack.mat", {"stack": np.moveaxis(stack, 0, 2)})
    for name in ("stack.npy", "stack.mat"):
        assert_array_equal(learn(name), stack.reshape(len(stack), -1))


def test_vectors_are_drawn_as_curves(learn, tmp_path, rng):
    np.save(tmp_path / "waves.npy", rng.standard_normal((200, 64)))
    learn("waves.npy")
    picture = np.asarray(Image.open(tmp_path / "d.atoms.png"))
    assert picture.shape == (9 * 49, 6 * 97) and 0.02 < (picture < 128).mean() < 0.2


@pytest.mark.parametrize(
    ("dtype", "working"),
    [("Float64", "f8"), ("Float32", "f4"), ("Int64", "f8"), ({0: "Int64", 1: "Float64"}, "f8")],
)
def test_nullable_frames_are_read_and_a_missing_value_is_named(dtype, working):
    frame = pd.DataFrame(COUNTS).astype(dtype)
    assert_array_equal(
        dlbench.encode(frame, np.eye(8), 8).to_scipy().toarray(),
        COUNTS.astype(working),
        strict=True,
    )
    frame.iloc[3, 1] = pd.NA
    with pytest.raises(InputError, match=r"signals\[3, 1\] is missing"):
        dlbench.encode(frame, np.eye(8), 8)


def test_codes_become_a_dense_array():
    codes = dlbench.encode(WIDE, np.eye(8), 1)
    expected = np.where(abs(WIDE) == abs(WIDE).max(axis=1, keepdims=True), WIDE, 0)
    assert_array_equal(np.asarray(codes), expected, strict=True)
    assert np.asarray(codes, np.float32).dtype == np.float32


@pytest.mark.parametrize(
    ("head", "option"),
    [
        ("# sample_id,a,b\n", "--ignore-column sample_id"),
        ("time,a,b\ns,V,V\n", "--ignore-column time"),
        ("patient,a,b\n", "--ignore-column patient"),
    ],
)
def test_labels_are_found_under_any_kind_of_header(tmp_path, rng, head, option):
    rows = [f"{rng.integers(9)},{a},{b}" for a, b in rng.standard_normal((30, 2))]
    (tmp_path / "rows.csv").write_text(head + "\n".join(rows))
    with pytest.raises(dlbench.InputError, match=option):
        open_data(tmp_path / "rows.csv", None, None, print)

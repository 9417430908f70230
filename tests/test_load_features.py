import gzip
import tracemalloc
import zipfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from feature_files import NAMES, X, Y, assert_loaded, frame, load_text, matlab_73
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

from skuda.datasets import _delimited, load_features


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_mat73(path, X, y):
    with matlab_73(path) as file:
        file["fts"], file["labels"] = X.T.astype(float), y[None].astype(float)


def save_arff(path, X, y):
    head = [f"@attribute f{column} numeric" for column in range(X.shape[1])]
    head += [f"@attribute kind {{{','.join(map(str, np.unique(y)))}}}", "@data"]
    Path(path).write_text("\n".join([*head, frame(X, y=y).to_csv(header=False, index=False)]))


def save_hdf5(path, X, y):
    with h5py.File(path, "w") as file:
        file["features"], file["labels"] = X, y


def save_tensors(path, X, y, **options):
    torch.save({"features": torch.tensor(X), "labels": torch.tensor(y)}, path, **options)


WRITERS = {
    "bare.csv": lambda p, X, y: np.savetxt(p, np.c_[X, y], delimiter=",", fmt="%s"),
    "spaces.txt": lambda p, X, y: np.savetxt(p, np.c_[X, y]),
    "named.csv.zip": lambda p, X, y: frame(X, label=y, domain="a").to_csv(p),
    "named.csv.gz": lambda p, X, y: frame(X, y=y).to_csv(p, index=False),
    "weka.arff": save_arff,
    "flat.parquet": lambda p, X, y: frame(X, label=y).rename(lambda row: -row * row).to_parquet(p),
    "vectors.parquet": lambda p, X, y: pd.DataFrame({"embedding": [*X], "y": y}).to_parquet(p),
    "plain.npz": lambda p, X, y: np.savez(p, X=X, y=y.astype(float)),
    "row.mat": lambda p, X, y: io.savemat(p, {"fts": X.astype(float), "labels": y}),
    "column.mat": lambda p, X, y: io.savemat(p, {"feas": X, "labels": y[:, None]}),
    "sparse.mat": lambda p, X, y: io.savemat(p, {"fts": sparse.csc_matrix(X), "labels": y}),
    "v73.mat": save_mat73,
    "plain.h5": save_hdf5,
    "dict.pt": save_tensors,
    "pair.pt": lambda p, X, y: torch.save((torch.tensor(X)[..., None, None], y.tolist()), p),
    "sparse.pt": lambda p, X, y: torch.save((torch.tensor(X).to_sparse(), torch.tensor(y)), p),
    "zero.svmlight": lambda p, X, y: dump_svmlight_file(X, y, p),
    "one.svmlight": lambda p, X, y: dump_svmlight_file(X, y, p, zero_based=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_gives_the_same_arrays(name):
    WRITERS[name](name, X, Y + 1)
    assert_loaded(load_features(name), X, Y + 1)


@pytest.fixture(scope="module")
def office(data_folder):
    with np.load(data_folder / "office31_dslr.npz") as arrays:
        y = np.unique(arrays["y"], return_inverse=True)[1]
        return arrays["X"][::8].astype(np.float32), y[::8]


@pytest.mark.parametrize("name", WRITERS)
def test_office31_in_every_form(name, office):
    WRITERS[name](name, *office)
    assert_loaded(load_features(name), *office)


def test_office31_as_a_half_precision_map(office):
    np.save("X.npy", office[0].astype(np.float16))
    np.save("y.npy", office[1])
    features, labels = load_features("X.npy", labels_file="y.npy")
    assert_loaded((features.astype(np.float32), labels), *office)


@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [
        ("office31_dslr.npz", (498, 2048), 31),
        ("gas_1.npz", (445, 128), 6),
        ("reviews_kitchen.svmlight", (2000, 5000), 2),
    ],
)
def test_real_files_need_no_argument(data_folder, name, shape, n_classes):
    features, labels = load_features(data_folder / name)
    assert (features.shape, features.dtype, len(set(labels))) == (shape, np.float32, n_classes)


@given(
    shape=st.tuples(st.integers(4, 30), st.integers(2, 6)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    header=st.booleans(),
    index=st.booleans(),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    bom=st.sampled_from(["", "\ufeff"]),
    quoting=st.sampled_from([0, 1, 2]),
    labels=st.sampled_from([Y, NAMES, None]),
)
def test_a_csv_as_people_save_it(shape, marks, header, index, ending, bom, quoting, labels):
    features = np.random.default_rng(0).normal(size=shape)
    labels = None if labels is None else np.roll(labels, 1)[: shape[0]]
    table = frame(features) if labels is None else frame(features, label=labels)
    text = table.to_csv(
        sep=marks[0], decimal=marks[1], header=header, index=index, quoting=quoting
    ).replace("\n", ending)
    assert_loaded(load_text(bom + text), features.astype(np.float32), labels)


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2\n.5,1.5,7\n2.5,3.5,8\n",
        "# a,label,b\n.5,7,1.5\n2.5,8,3.5\n",
        "My features,,\n,,\na,b,Class\n.5,1.5,7\n2.5,3.5,8\n",
        ".5, 1.5, 7,\n2.5, 3.5, 8,\n",
        "a.jpg,.5,1.5,7\nb.jpg,2.5,3.5,8",
        "Unnamed: 0,a,image_id,b,y,domain\n5,.5,9,1.5,7,0\n5,2.5,4,3.5,8,1\n",
    ],
)
def test_layouts_that_need_no_argument(text):
    assert_loaded(load_text(text), [[0.5, 1.5], [2.5, 3.5]], [7, 8])


@pytest.mark.parametrize(
    ("text", "argument", "value", "features", "labels"),
    [
        ("5,2,0\n5,3,1\n", "labels", -1, [[5, 2], [5, 3]], [0, 1]),
        ("5,2,0\n5,3,1\n", "labels", None, [[5, 2, 0], [5, 3, 1]], None),
        (".5,0\n1.5,0\n", "labels", None, [[0.5, 0], [1.5, 0]], None),
        ("1,.5\n1,.5\n0,.5\n", "labels", 0, [[0.5]] * 3, [1, 1, 0]),
        ("a,gas\n.5,1\n.5,2\n", "labels", "gas", [[0.5]] * 2, [1, 2]),
        ("a,y,class\n.5,1,p\n.5,2,q\n", "labels", "class", [[0.5]] * 2, ["p", "q"]),
        ("x,y\n.5,1\n.5,2.5\n", "labels", None, [[0.5, 1], [0.5, 2.5]], None),
        ("9,.5,1\n4,.5,2\n", "index", True, [[0.5]] * 2, [1, 2]),
        ("400.5,label\n.5,1\n", "header", True, [[0.5]], [1]),
        ("a,price,y\n.5,$12,1\n", "ignore", "price", [[0.5]], [1]),
        ("a;y\n1,500;1\n", "decimal", ",", [[1.5]], [1]),
    ],
)
def test_ambiguity_names_the_argument_that_settles_it(text, argument, value, features, labels):
    with pytest.raises(ValueError, match=f"{argument}="):
        load_text(text)
    assert_loaded(load_text(text, **{argument: value}), features, labels)


def test_a_repeating_index_is_not_read_as_a_feature():
    text = pd.concat([frame(X, y=Y)] * 2).to_csv(header=False)
    with pytest.raises(ValueError, match="index=True"):
        load_text(text, labels=-1)
    assert_loaded(load_text(text, index=True), np.r_[X, X], np.r_[Y, Y])


def test_a_last_column_that_never_repeats_is_not_taken_for_labels():
    with pytest.raises(ValueError, match="labels=-1"):
        load_text(frame(X, row=range(30)).to_csv(header=False, index=False))


def test_a_named_label_column_is_no_feature_even_when_unwanted():
    assert_loaded(load_text(frame(X, label=Y).to_csv(), labels=None), X, None)


def test_another_encoding():
    frame(X, label=NAMES).to_csv("f.csv", encoding="cp1252")
    with pytest.raises(ValueError, match="encoding="):
        load_features("f.csv")
    assert_loaded(load_features("f.csv", encoding="cp1252"), X, NAMES)


@given(
    row=st.integers(1, 29),
    fault=st.sampled_from([".5,.5", ".5,.5,.5,.5,1,1", ".5,x,.5,.5,1", ".5,.5,.5,.5,"]),
    header=st.booleans(),
)
def test_a_bad_row_is_refused_with_its_line(row, fault, header):
    lines = ["", *frame(X, label=Y).to_csv(index=False, header=header).splitlines()]
    at = 1 + header + row
    lines[at] = fault
    with pytest.raises(ValueError, match=rf"f\.csv: .*line {at + 1}\b"):
        load_text("\n".join(lines))


@pytest.mark.parametrize(
    "name", [n for n in WRITERS if not n.endswith(("csv", "txt", "light", "arff"))]
)
@pytest.mark.parametrize("share", [0, 0.1, 0.6])
def test_a_cut_off_binary_file_is_refused(name, share):
    WRITERS[name](name, X, Y)
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match=f"Cannot load {name}"):
        load_features(name)


def test_a_domain_is_picked_from_its_column():
    sites = np.array(["Art", "Real World"])[np.arange(30) // 20]
    text = frame(X, label=[*NAMES[:20], *[""] * 10], site=sites).to_csv()
    load = partial(load_text, text, domain_column="site")
    assert_loaded(load(domain="Art"), X[:20], NAMES[:20])
    assert_loaded(load(domain="Real World"), X[20:], None)
    with pytest.raises(ValueError, match="line 22, '', is missing"):
        load(domain=["Art", "Real World"])
    with pytest.raises(ValueError, match="not among 'Art', 'Real World'"):
        load(domain="art")


@pytest.mark.parametrize("name", ["f.csv", "f.npz"])
def test_numbered_domains(name):
    frame(X, y=Y, domain=Y).to_csv("f.csv")
    np.savez("f.npz", X=X, y=Y, domain=Y)
    assert_loaded(load_features(name, domain=[0, 2]), X[Y != 1], Y[Y != 1])
    assert_loaded(load_features(name), X, Y)


@pytest.mark.parametrize(
    ("stored", "loaded", "mapped"), [("f2", "f2", True), ("f4", "f4", True), ("f8", "f4", False)]
)
def test_npy_is_mapped_unless_it_must_be_narrowed(stored, loaded, mapped):
    np.save("X.npy", X.astype(stored))
    features, labels = load_features("X.npy")
    assert (features.dtype, isinstance(features, np.memmap), labels) == (loaded, mapped, None)
    assert_array_equal(features, X.astype(stored))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("\n".join(map(str, Y)), Y),
        ("\n".join(NAMES), NAMES),
        ("\n".join(["label", *NAMES]), NAMES),
        ("\n".join(f"images/{row}.jpg {label}" for row, label in enumerate(Y)), Y),
        (pd.Series(NAMES, name="class").to_csv(), NAMES),
        (pd.Series(Y).to_csv(), Y),
    ],
    ids=["numbers", "names", "header", "image list", "series", "unnamed series"],
)
def test_labels_in_a_text_file(text, labels):
    np.save("X.npy", X)
    Path("y.txt").write_text(text, encoding="utf-8")
    assert_loaded(load_features("X.npy", labels_file="y.txt"), X, labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(Y[1:], "30 rows"), (X, "row 0 .* not one-hot"), (Y / 2, "row 1, '0.5'")],
)
def test_labels_that_do_not_fit_blame_their_own_file(labels, message):
    np.save("X.npy", X)
    np.save("y.npy", labels)
    with pytest.raises(ValueError, match=rf"y\.npy: .*{message}"):
        load_features("X.npy", labels_file="y.npy")


@pytest.mark.parametrize("names", [NAMES, NAMES.astype(object)], ids=["characters", "cells"])
def test_matlab_class_names(names):
    io.savemat("f.mat", {"fts": X, "labels": names})
    assert_loaded(load_features("f.mat"), X, NAMES)


def test_unusual_array_names_are_asked_for():
    np.savez("f.npz", X, Y)
    with pytest.raises(ValueError, match="features= and labels="):
        load_features("f.npz")
    with pytest.raises(ValueError, match="labels='arr_1'"):
        load_features("f.npz", features="arr_0")
    assert_loaded(load_features("f.npz", features="arr_0", labels="arr_1"), X, Y)


def test_a_zip_of_several_files():
    with zipfile.ZipFile("f.zip", "w") as archive:
        archive.writestr("a.csv", frame(X, y=Y).to_csv())
        archive.writestr("__MACOSX/._a.csv", "")
    assert_loaded(load_features("f.zip"), X, Y)
    with zipfile.ZipFile("f.zip", "a") as archive:
        archive.writestr("b.csv", frame(-X).to_csv())
    with pytest.raises(ValueError, match="features="):
        load_features("f.zip")
    assert_loaded(load_features("f.zip", features="b.csv"), -X, None)


class LeavesATrace:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize("name", ["f.npy", "f.npz", "f.pt"])
def test_nothing_is_unpickled(name):
    objects = np.array([LeavesATrace()])
    np.save("f.npy", objects)
    np.savez("f.npz", X=X, y=objects)
    torch.save({"X": LeavesATrace()}, "f.pt")
    with pytest.raises(ValueError, match="objects"):
        load_features(name)
    assert not Path("unpickled").exists()


@pytest.mark.filterwarnings("error")
def test_svmlight_stays_sparse_at_the_width_asked_for():
    Path("f.svm.gz").write_bytes(gzip.compress(b"+1 1:2\n-1 2:3\n"))
    with pytest.raises(ValueError, match="zero_based="):
        load_features("f.svm.gz", n_features=3)
    loaded = load_features("f.svm.gz", n_features=4, zero_based=True)
    assert loaded[0].indices.dtype == np.int32
    assert_loaded(loaded, [[0, 2, 0, 0], [0, 0, 3, 0]], [1, -1])
    assert_loaded(load_features("f.svm.gz", n_features=2), [[2, 0], [0, 3]], [1, -1])
    with pytest.raises(ValueError, match="more than n_features=1"):
        load_features("f.svm.gz", n_features=1)


def test_a_cut_off_svmlight_file_is_refused_with_its_line():
    with pytest.raises(ValueError, match="line 3 "):
        load_text("1 0:1\n\n1 0:1 4:", "f.txt", format="svmlight")


def test_an_unfinished_svmlight_line_is_warned_of():
    with pytest.warns(UserWarning, match="may be cut off"):
        load_text("1 0:1\n1 0:1 4:2", "f.svm")


def test_mistakes_in_the_call():
    with pytest.raises(FileNotFoundError):
        load_features("absent.csv")
    with pytest.raises(ValueError, match="format="):
        load_text("", "f.pkl")
    with pytest.raises(ValueError, match="n_features= does not apply to csv"):
        load_text(".5,.5", n_features=2)
    with pytest.raises(ValueError, match="labels=2 is not one of its 2 columns"):
        load_text(".5,.5", labels=2)
    with pytest.raises(ValueError, match="domain_column="):
        load_text(".5,.5", domain="a")


def test_a_csv_loads_in_little_more_than_its_result(monkeypatch):
    monkeypatch.setattr(_delimited, "_BLOCK_CHARACTERS", 2**16)
    Path("f.csv").write_text("".join(f"{'0.5,' * 512}{row % 3}.0\n" for row in range(4000)))
    load_text(".5,.5", "imports.csv")
    tracemalloc.start()
    features, labels = load_features("f.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_loaded((features, labels), np.full((4000, 512), 0.5), np.arange(4000) % 3)
    assert peak < 1.5 * features.nbytes


def test_labels_too_large_for_float32_stay_exact():
    assert_loaded(load_text(".5,16777217\n.5,1\n"), [[0.5]] * 2, [16777217, 1])

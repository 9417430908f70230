"""Small imitations of the files that the field publishes, and of their faults."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from feature_files import NAMES, X, Y, assert_loaded, frame, load_text, matlab_73
from scipy import io, sparse

from skuda.datasets import load_features

GAPS = np.where(np.eye(*X.shape), np.float32("nan"), X)
COUNTS = np.arange(30) * 7 % 5


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
def test_samples_in_columns_are_turned_where_the_labels_show_it(form):
    source = {"X_src": form(X.T), "Y_src": Y[:, None]}
    io.savemat("one.mat", source)
    io.savemat("coil.mat", source | {"X_tar": form(-X[:9].T), "Y_tar": Y[:9, None]})
    assert_loaded(load_features("one.mat"), X, Y)
    assert_loaded(load_features("coil.mat", features="X_tar"), -X[:9], Y[:9])
    assert_loaded(load_features("coil.mat", features="X_src", labels="Y_src"), X, Y)
    assert_loaded(load_features("coil.mat", features="X_src", labels=None), X, None)
    assert_loaded(load_features("one.mat", labels=None, transpose=False), X.T, None)
    with pytest.raises(ValueError, match="features="):
        load_features("coil.mat")


def test_samples_in_columns_without_labels_need_the_argument():
    np.save("X.npy", X.T)
    np.save("y.npy", Y)
    with pytest.raises(ValueError, match="transpose=True"):
        load_features("X.npy", labels_file="y.npy")
    assert_loaded(load_features("X.npy", labels_file="y.npy", transpose=True), X, Y)


@pytest.mark.parametrize(
    "names",
    ["x y xt yt", "X Y X_test y_test", "fts labels test_fts test_labels", "a/x a/y b/x b/y"],
)
def test_each_domain_of_one_file_gets_its_own_labels(names):
    names = names.split()
    with h5py.File("f.h5", "w") as file:
        file.update(dict(zip(names, [X, Y, -X, Y + 1], strict=True)))
    assert_loaded(load_features("f.h5", features=names[0]), X, Y)
    assert_loaded(load_features("f.h5", features=names[2]), -X, Y + 1)


def test_the_source_labels_are_not_given_to_an_unlabelled_target():
    np.savez("f.npz", x=X, y=Y, xt=-X, logits=2 * X)
    with pytest.raises(ValueError, match="labels=None"):
        load_features("f.npz", features="xt")
    assert_loaded(load_features("f.npz", features="xt", labels=None), -X, None)
    assert_loaded(load_features("f.npz", features="logits"), 2 * X, Y)


@pytest.mark.parametrize("name", ["category", "index"])
@pytest.mark.parametrize("label", ["outcome", "label"])
def test_a_feature_with_a_misleading_name_is_asked_about(name, label):
    text = frame(X, **{name: COUNTS, label: Y}).to_csv(index=False)
    with pytest.raises(ValueError, match="labels="):
        load_text(text)
    with pytest.raises(ValueError, match=f"keep='{name}'.*ignore='{name}'"):
        load_text(text, labels=label)
    assert_loaded(load_text(text, labels=label, keep=name), np.c_[X, COUNTS], Y)
    assert_loaded(load_text(text, labels=label, ignore=name), X, Y)


def test_a_true_category_and_a_true_index_need_no_argument():
    shuffled = frame(X, category=Y).set_axis(np.arange(30) * 7 % 30).reset_index()
    assert_loaded(load_text(shuffled.to_csv()), X, Y)


@pytest.mark.parametrize("form", ["char", "cell", "string"])
def test_matlab_73_text_labels(form):
    def characters(group, name, texts):
        width = max(map(len, texts))
        group[name] = np.array([[*map(ord, text.ljust(width))] for text in texts], np.uint16).T
        group[name].attrs["MATLAB_class"] = np.bytes_("char")
        return group[name].ref

    with matlab_73("f.mat") as file:
        file["fts"] = X.T
        if form == "char":
            characters(file, "labels", NAMES)
        elif form == "cell":
            cells = [characters(file, f"#refs#/{row}", [name]) for row, name in enumerate(NAMES)]
            file.create_dataset("labels", data=[cells], dtype=h5py.ref_dtype)
        else:
            file["labels"] = np.ones((1, 30), np.uint32)
            file["labels"].attrs["MATLAB_object_decode"] = 3
        file["labels"].attrs["MATLAB_class"] = np.bytes_(form)
    if form == "string":
        with pytest.raises(ValueError, match="plain array"):
            load_features("f.mat")
    else:
        assert_loaded(load_features("f.mat"), X, NAMES)


def test_labels_in_an_hdf5_group_are_asked_about():
    with h5py.File("f.h5", "w") as file:
        file["features"], file["meta/labels"] = X, Y
    with pytest.raises(ValueError, match="labels='meta/labels'"):
        load_features("f.h5")
    assert_loaded(load_features("f.h5", labels="meta/labels"), X, Y)


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
@pytest.mark.parametrize("names", [[], ["a", "b", "c", "d", "label"]])
def test_comments_from_savetxt(delimiter, names):
    header = "ResNet-50, pooled\n\n" * 12 + delimiter.join(names)
    np.savetxt("f.txt", np.c_[X, Y], delimiter=delimiter, header=header, footer="30 rows, end")
    assert_loaded(load_features("f.txt"), X, Y)


def test_a_label_that_starts_with_a_hash_is_no_comment():
    assert_loaded(load_text("label,a\n#cats,.5\n#dogs,1.5\n"), [[0.5], [1.5]], ["#cats", "#dogs"])


@pytest.mark.parametrize("gap", ["", "?", "NA", "n/a", "nan", " ?"])
@pytest.mark.parametrize("header", [True, False])
def test_missing_features_are_nan(gap, header):
    text = frame(GAPS, label=Y).to_csv(index=False, header=header, na_rep=gap)
    assert_loaded(load_text(text), GAPS, Y)


def test_a_named_feature_without_values_keeps_its_column():
    text = frame(X, empty=np.nan, label=Y).to_csv()
    assert_loaded(load_text(text), np.c_[X, np.full(30, np.nan)], Y)


def test_one_hot_labels_become_classes():
    marks = np.eye(3)[Y]
    np.savez("f.npz", X=X, y=marks)
    io.savemat("f.mat", {"X": X.T, "Y": sparse.csc_matrix(marks.T)})
    np.savetxt("f.csv", np.c_[X, marks], delimiter=",")
    np.savetxt("y.txt", marks)
    assert_loaded(load_features("f.npz"), X, Y)
    assert_loaded(load_features("f.mat"), X, Y)
    assert_loaded(load_features("f.npz", labels_file="y.txt"), X, Y)
    with pytest.raises(ValueError, match="one-hot"):
        load_features("f.csv")
    assert_loaded(load_features("f.csv", labels=[-3, -2, -1]), X, Y)


@pytest.mark.parametrize("dtype", [bool, int])
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_dummy_columns_give_their_names(dtype, format):
    getattr(pd.get_dummies(frame(X, label=NAMES), dtype=dtype), f"to_{format}")(f"f.{format}")
    assert_loaded(load_features(f"f.{format}"), X, NAMES)
    assert_loaded(load_features(f"f.{format}", labels=None), X, None)


def test_parquet_columns_of_every_numeric_type():
    typed = {"flag": Y == 1, "count": pd.array(COUNTS, "Int64"), "half": np.float16(Y / 2)}
    frame(GAPS, **typed, label=pd.Categorical(NAMES), domain=Y).to_parquet("f.parquet")
    expected = np.c_[GAPS, Y == 1, COUNTS, Y / 2]
    assert_loaded(load_features("f.parquet"), expected, NAMES)
    assert_loaded(load_features("f.parquet", domain=1), expected[Y == 1], NAMES[Y == 1])


def test_parquet_with_an_embedding_beside_its_text():
    table = pd.DataFrame({"text": NAMES, "embedding": [*X], "tokens": [[1] * n for n in Y]})
    table.assign(label=NAMES).to_parquet("f.parquet")
    assert_loaded(load_features("f.parquet"), X, NAMES)
    with pytest.raises(ValueError, match="'tokens' has shape"):
        load_features("f.parquet", features="tokens")


def test_arff_as_weka_writes_it():
    text = """% Two rows
@RELATION office

@ATTRIBUTE 'mean width' REAL
@attribute count\tinteger
@attribute kind {'Alarm, Clock', Café}
@DATA
% amazon
.5,3, 'Alarm, Clock'
?, 4, Café
"""
    expected = [[0.5, 3], [np.nan, 4]], ["Alarm, Clock", "Café"]
    assert_loaded(load_text(text, "f.arff"), *expected)
    assert_loaded(load_text(text, "f.arff", ignore="mean width"), [[3], [4]], expected[1])
    with pytest.raises(ValueError, match="line 11"):
        load_text(text + ".5,3\n", "f.arff")
    with pytest.raises(ValueError, match="sparse ARFF"):
        load_text(text.replace("% amazon", "{0 .5, 1 3, 2 Café}"), "f.arff")


@pytest.mark.parametrize("name", ["f.csv", "f.npz"])
def test_two_unicode_forms_of_a_name_are_one_class(name):
    mixed = ["Alarm\xa0Clock", *NAMES[1:-1], "Cafe\u0301"]
    frame(X, y=mixed).to_csv("f.csv")
    np.savez("f.npz", X=X, y=mixed)
    assert_loaded(load_features(name), X, NAMES)


def test_classes_spelt_alike_are_named_and_kept_apart():
    labels = np.array(["mug", "MUG", "mug."])[Y]
    with pytest.warns(UserWarning, match=r"f\.csv .*'MUG' and 'mug' and 'mug\.'"):
        assert_loaded(load_text(frame(X, y=labels).to_csv()), X, labels)


def test_an_svmlight_index_of_ten_billion():
    with pytest.raises(ValueError, match=r"f\.svm: line 2 .*2,147,483,647"):
        load_text("1 1:1\n0 10000000000:1\n", "f.svm")


@pytest.mark.parametrize("ending", ["csv", "svm"])
def test_a_gzip_of_eight_gibibytes_is_refused_by_default(ending):
    Path(f"f.{ending}.gz").write_bytes(gzip.compress(b"0,0\n" * 2**21) * 2**10)
    with pytest.raises(ValueError, match=r"\.gz: it expands to over 1,073,741,824.*max_bytes="):
        load_features(f"f.{ending}.gz")


def save_zipped(path, X):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("f.csv", frame(X).to_csv())


def save_hdf5(path, X):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", X.shape, X.dtype, fillvalue=X[0, 0])


EXPANDING = {
    "f.csv.bz2": lambda p, X: Path(p).write_bytes(bz2.compress(frame(X).to_csv().encode())),
    "f.csv.xz": lambda p, X: Path(p).write_bytes(lzma.compress(frame(X).to_csv().encode())),
    "f.zip": save_zipped,
    "f.npz": np.savez_compressed,
    "f.mat": lambda p, X: io.savemat(p, {"X": X}, do_compression=True),
    "f.h5": save_hdf5,
    "f.parquet": lambda p, X: frame(X).to_parquet(p),
    "f.pt": lambda p, X: torch.save(torch.tensor(X[0, 0]).expand(X.shape), p),
}


@pytest.mark.parametrize("name", EXPANDING)
def test_the_limit_holds_for_every_packed_form_and_can_be_raised(name):
    EXPANDING[name](name, constant := np.full((1000, 20), 0.5, np.float32))
    with pytest.raises(ValueError, match=f"{name}: it expands to over 10,000 bytes"):
        load_features(name, max_bytes=10_000)
    assert_loaded(load_features(name, max_bytes=10**6), constant, None)


@pytest.mark.parametrize("name", ["f.csv", "f.npy", "f.mat", "f.pt", "f.parquet", "f.csv.gz"])
def test_a_git_lfs_pointer(name):
    with pytest.raises(ValueError, match=f"{name}: it is a Git LFS pointer"):
        load_text("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n", name)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_sparse_tensor_stays_sparse(layout):
    torch.save(torch.tensor(X).to_sparse(layout=layout), "f.pt")
    loaded = load_features("f.pt")
    assert sparse.issparse(loaded[0])
    assert_loaded(loaded, X, None)


def test_the_format_that_torch_cannot_open_safely_is_named():
    torch.save(torch.tensor(X), "f.pt", _use_new_zipfile_serialization=False)
    with pytest.raises(
        ValueError, match=r"f\.pt: .* legacy format from before 1\.6.* save it again"
    ):
        load_features("f.pt")


def test_named_columns_give_a_frame_that_a_model_matches_by_name():
    table = frame(X, plan=["a", None, "b"] * 10, label=Y)
    table.to_csv("f.csv", index=False)
    table.iloc[:, ::-1].to_parquet("f.parquet")
    for path in ("f.csv", "f.parquet"):
        found, labels = load_features(path)
        pd.testing.assert_frame_equal(found[table.columns[:-1]], table.iloc[:, :-1])
        assert labels.tolist() == Y.tolist()
    with pytest.raises(ValueError, match=r"line 2 has 'a' in column 'plan'.*as_frame=True"):
        load_features("f.csv", as_frame=False)


def test_columns_without_names_stay_an_array_unless_asked():
    pd.DataFrame(X).assign(label=Y).to_csv("f.csv", index=False)
    assert isinstance(load_features("f.csv")[0], np.ndarray)
    assert isinstance(load_features("f.csv", as_frame=True)[0], pd.DataFrame)


def test_text_among_numbers_is_a_misprint_unless_kept():
    text = "a,ticket,label\n.5,12,1\n.5,PC 7,2\n.5,14,1\n"
    with pytest.raises(ValueError, match=r"line 3 has 'PC 7'.*keep='ticket'"):
        load_text(text)
    assert load_text(text, keep="ticket")[0].ticket.tolist() == ["12", "PC 7", "14"]


@pytest.mark.parametrize("as_vectors", [False, True])
def test_parquet_as_pandas_saves_it(as_vectors):
    table = pd.DataFrame({"embedding": list(X)}) if as_vectors else frame(X)
    table.index = pd.Index(np.arange(30)[::-1] * 7, name="customer")
    for labels in (["01", "1", "2"] * 10, ["007", "012"] * 15):
        table.assign(label=pd.Categorical(labels)).to_parquet("f.parquet")
        assert_loaded(load_features("f.parquet"), X, labels)
    table.assign(label=pd.Categorical([*NAMES[1:], None])).to_parquet("f.parquet")
    with pytest.raises(ValueError, match=r"row 29.*missing"):
        load_features("f.parquet")


def test_a_parquet_column_of_tensors():
    import pyarrow as pa
    from pyarrow import parquet

    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(X)
    parquet.write_table(pa.table({"embedding": tensors, "label": Y}), "f.parquet")
    assert_loaded(load_features("f.parquet"), X, Y)


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (".5\t1.5\tmug\n2.5\t3.5\tpen\n", ["mug", "pen"]),
        (".5,1.5,mug % first, or so\n2.5, 3.5, '5% off'%\n", ["mug", "5% off"]),
        (""".5,1.5,'5" disk'\n2.5,3.5,'pen\\'s, cap'\n""", ['5" disk', "pen's, cap"]),
    ],
)
def test_arff_rows(rows, labels):
    head = "@attribute a numeric\n@attribute b numeric\n@attribute class string\n@data\n"
    assert_loaded(load_text(head + rows, "f.arff"), [[0.5, 1.5], [2.5, 3.5]], labels)


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("f.csv", '"a" "b" "label"\n"1" .5 1.5 "mug"\n"2" 2.5 3.5 "pen"\n', ["mug", "pen"]),
        ("f.csv", "a,b,label\n.5,1.5,01\n2.5,3.5,1\n", ["01", "1"]),
        ("f.svm", "1;10.0 1:.5 2:1.5\n2;50.0 1:2.5 2:3.5\n", [1, 2]),
    ],
)
def test_row_names_codes_and_a_number_after_the_label(name, text, labels):
    assert_loaded(load_text(text, name), [[0.5, 1.5], [2.5, 3.5]], labels)


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.dia_array, sparse.bsr_array])
def test_every_sparse_format(kind):
    sparse.save_npz("f.npz", kind(X))
    assert_loaded(load_features("f.npz"), X, None)


def test_labels_in_an_arrays_column_or_under_a_header():
    np.save("f.npy", np.c_[X, Y])
    assert_loaded(load_features("f.npy", labels=-1), X, Y)
    pd.DataFrame({"photo": [f"{n}.jpg" for n in range(30)], "object": NAMES}).to_csv(
        "y.csv", index=False
    )
    assert (
        load_features("f.npy", labels_file="y.csv", labels="object")[1].tolist() == NAMES.tolist()
    )

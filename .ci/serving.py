"""Save models where torch is installed, and check their predictions where it is not.

python .ci/serving.py save FOLDER
python .ci/serving.py check FOLDER
"""

import pickle
import sys
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
from scipy import sparse

import skuda
from skuda import baselines
from skuda.datasets import load_shifted_digits

FROZEN = Path(__file__).parents[1] / "tests" / "saved"


def save(folder: Path) -> None:
    Xs, ys, Xt, _ = load_shifted_digits()
    folder.mkdir(parents=True)
    for name, cls in estimators().items():
        model = cls(random_state=0).fit(Xs, ys, Xt)
        saved = {
            "model": model,
            "Xt": Xt,
            "proba": model.predict_proba(Xt),
            "labels": model.predict(Xt),
            "embedding": model.embed(Xt, "source"),
        }
        joblib.dump(saved, folder / f"{name}.joblib")


def check(folder: Path) -> None:
    assert not [name for name in ("torch", "ot", "tqdm", "pyarrow", "pandas") if find_spec(name)]
    frozen = sorted(FROZEN.glob("*/*.pickle"))
    assert frozen
    for path in frozen:
        compare(path, pickle.loads(path.read_bytes()))
    for name in estimators():
        path = folder / f"{name}.joblib"
        compare(path, joblib.load(path))
    print(f"{len(frozen) + len(estimators())} saved models predict the same without torch")
    use_whole_workflow()


def use_whole_workflow() -> None:
    Xs, ys, Xt, yt = load_shifted_digits()
    model = skuda.AdaptedClassifier(random_state=0).fit(Xs, ys, Xt)
    labels = {row: yt[row] for row in skuda.suggest_rows(model, Xt, 10)}
    model = skuda.adapt(model, Xt, labels)
    assert model.score(Xt, yt) > 0.8
    assert str(skuda.report(model, Xt))
    audit, monitor = skuda.Audit(model, Xt), skuda.Monitor(model)
    audit.label({row: yt[row] for row in audit.draw(50)})
    assert audit.report().accuracy > 0.7
    monitor.label(monitor.observe(Xt), labels)
    assert np.mean(monitor.predict(Xt) == yt) > 0.8


def compare(path: Path, saved: dict) -> None:
    model, Xt = saved["model"], saved["Xt"]
    for found, expected in [
        (model.predict_proba(Xt), saved["proba"]),
        (model.predict_proba(sparse.csr_array(Xt)), saved["proba"]),
        (model.embed(Xt, "source"), saved["embedding"]),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4, err_msg=str(path))
    np.testing.assert_array_equal(model.predict(Xt), saved["labels"], err_msg=str(path))


def estimators() -> dict[str, type]:
    return {
        name: getattr(module, name)
        for module in (skuda, baselines)
        for name in module.__all__
        if hasattr(getattr(module, name), "fit")
    }


if __name__ == "__main__":
    action, folder = sys.argv[1:]
    {"save": save, "check": check}[action](Path(folder))

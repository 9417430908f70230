import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from transformers import ResNetConfig, ResNetModel

from skuda.datasets import load_features

main = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "extract_features.py"))["main"]
COLOURS = {"cat/a b.png": (255, 0, 0), "cat/c.png": (0, 255, 0), "dog/d.PNG": (0, 0, 255)}


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        ResNetModel(ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])).save_pretrained(
            folder
        )
    return folder


@pytest.fixture
def images(tmp_path):
    for name, colour in COLOURS.items():
        path = tmp_path / "images" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGBA", (20, 30), colour).save(path)
    return tmp_path / "images"


@pytest.fixture
def extract(model_folder, tmp_path):
    def run(images):
        output = tmp_path / "features.npz"
        main([str(images), str(output), "--model", str(model_folder), "--batch-size", "2"])
        return load_features(output)

    return run


def test_class_folders_give_the_networks_pooled_output(images, extract, model_folder, capsys):
    (images / "cat" / "broken.jpg").write_text("not an image")
    (images / "notes.txt").write_text("not an image")
    X, y = extract(images)
    assert y.tolist() == ["cat", "cat", "dog"]
    assert "broken.jpg" in capsys.readouterr().err

    colours = (np.array([*COLOURS.values()]) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pixels = torch.tensor(colours).float()[..., None, None].expand(-1, -1, 224, 224)
    expected = ResNetModel.from_pretrained(model_folder)(pixels).pooler_output
    assert_allclose(X, expected.detach().flatten(1), rtol=1e-2, atol=1e-3)


def test_an_image_list_keeps_its_order(images, extract, capsys):
    (images / "list.txt").write_text("dog/d.PNG 7\n\nabsent.png 5\ncat/a b.png 3\n")
    X, y = extract(images / "list.txt")
    assert y.tolist() == [7, 3]
    assert "absent.png" in capsys.readouterr().err
    assert_allclose(X, extract(images)[0][[2, 0]], rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("source", ["cat", "list.txt"])
def test_images_without_classes_give_no_labels(images, extract, source):
    (images / "list.txt").write_text("cat/a b.png\ncat/c.png\n")
    X, y = extract(images / source)
    assert (X.shape, y) == ((2, 8), None)


def test_a_stray_image_beside_class_folders_is_named(images, extract, capsys):
    Image.new("L", (5, 5)).save(images / "stray.png")
    with pytest.raises(SystemExit):
        extract(images)
    assert "stray.png has no class" in capsys.readouterr().err

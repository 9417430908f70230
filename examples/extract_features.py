"""
Extract features from images
============================

Turn a folder of class folders, or an ``image_list.txt`` of ``path label`` lines, into a file that
:func:`skuda.datasets.load_features` reads. The features are the pooled output of a frozen ResNet
from the Hugging Face hub. This needs skuda's ``images`` extra::

    python examples/extract_features.py visda/train train.npz
    python examples/extract_features.py visda/validation/image_list.txt validation.npz

Images with no class folders, or a list with no labels, give a file without labels. An image that
cannot be read is named and left out; the file's ``paths`` array says which image each row is.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

try:
    from PIL import Image, ImageOps
    from transformers import AutoModel
except ImportError as error:
    sys.exit(f'{error}. In a clone of skuda, run: pip install ".[images]"')

IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


def list_folder(folder: Path) -> list[tuple[Path, str | None]]:
    endings = Image.registered_extensions()
    images = []
    # Unlike Path.rglob, glob skips hidden files and follows linked folders.
    for name in sorted(map(Path, glob("**", root_dir=folder, recursive=True))):
        if name.suffix.lower() in endings:
            images.append((folder / name, name.parts[0] if len(name.parts) > 1 else None))
    return images


def read_list(file: Path) -> list[tuple[Path, str | None]]:
    endings = Image.registered_extensions()
    images = []
    for line in filter(None, map(str.strip, file.read_text(encoding="utf-8-sig").splitlines())):
        # Split from the right, since paths may hold spaces.
        name, *label = [line] if Path(line).suffix.lower() in endings else line.rsplit(None, 1)
        images.append((file.parent / name, label[0] if label else None))
    return images


def read_image(path: Path) -> np.ndarray | None:
    """Resize to 256 x 256 and crop the central 224 x 224, as is usual in domain adaptation."""
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        tqdm.write(f"Left out {path}: {error}", file=sys.stderr)
        return None
    return np.asarray(upright.resize((256, 256), Image.Resampling.BILINEAR))[16:240, 16:240]


@torch.inference_mode()
def extract(
    paths: list[Path], model: torch.nn.Module, batch_size: int, device: str
) -> tuple[np.ndarray, list[int]]:
    """Return the features, and the positions in `paths` of the images that gave them."""
    model.to(device).eval()
    mean, std = IMAGENET_MEAN.to(device), IMAGENET_STD.to(device)
    batches, kept = [], []
    with ThreadPoolExecutor() as pool, tqdm(total=len(paths), unit="image") as progress:
        for start in range(0, len(paths), batch_size):
            images = list(pool.map(read_image, paths[start : start + batch_size]))
            readable = {row: image for row, image in enumerate(images, start) if image is not None}
            if readable:
                pixels = torch.from_numpy(np.stack(list(readable.values()))).to(device)
                pixels = (pixels.permute(0, 3, 1, 2) / 255 - mean) / std
                batches.append(model(pixels).pooler_output.flatten(1).float().cpu().numpy())
                kept += readable
            progress.update(len(images))
    if not kept:
        sys.exit("None of the images could be read.")
    return np.concatenate(batches), kept


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Turn images into a feature file.")
    parser.add_argument("images", type=Path, help="a folder of class folders, or an image list")
    parser.add_argument("output", type=Path, help="the .npz file to write")
    parser.add_argument("--model", default="microsoft/resnet-50", help="a hub name or a folder")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args(argv)
    if not args.images.exists():
        parser.error(f"{args.images} does not exist")
    if args.output.suffix != ".npz" or not args.output.parent.is_dir():
        parser.error("the output must be an .npz file in a folder that exists")
    if args.batch_size < 1:
        parser.error("--batch-size must be at least 1")

    images = list_folder(args.images) if args.images.is_dir() else read_list(args.images)
    if not images:
        parser.error(f"found no images in {args.images}")
    unlabelled = [path for path, label in images if label is None]
    if 0 < len(unlabelled) < len(images):
        parser.error(f"{unlabelled[0]} has no class, but other images have one")

    model = AutoModel.from_pretrained(args.model)
    X, kept = extract([path for path, _ in images], model, args.batch_size, args.device)
    arrays = {"X": X, "paths": np.array([str(images[row][0]) for row in kept])}
    if not unlabelled:
        arrays["y"] = np.array([images[row][1] for row in kept])
    np.savez(args.output, **arrays)
    print(f"Wrote {X.shape[1]} features for {len(X)} of {len(images)} images to {args.output}")


if __name__ == "__main__":
    main()

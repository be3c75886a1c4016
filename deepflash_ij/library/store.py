"""A model on disk: one safetensors file with the JSON card in its header. Loading it runs no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import ValidationError

from deepflash_ij.core.classifier import ClassifierCard
from deepflash_ij.core.errors import ModelError, first_line
from deepflash_ij.core.files import write_bytes
from deepflash_ij.core.limits import MODEL_BYTES
from deepflash_ij.core.model import FORMAT, Card, Model, SegmenterCard

SUFFIX = ".deepflash"
CARDS: dict[str, type[Card]] = {"segmenter": SegmenterCard, "classifier": ClassifierCard}


def model_file(path: Path) -> Path:
    """The path as given or, for a folder, the model's place in it."""
    return path / f"model{SUFFIX}" if path.is_dir() else path


def save_model(model: Model[Any], path: Path) -> None:
    tensors = {f"{index:04d}": np.ascontiguousarray(array) for index, array in enumerate(model.weights)}
    header = {"card": model.card.model_dump_json(), "sha256": model.sha256}
    write_bytes(model_file(path), safetensors.numpy.save(tensors, metadata=header))


def read_model(path: Path) -> Model[Any]:
    file = model_file(path)
    fix = "Copy or download it again, or train it anew."
    try:
        if file.stat().st_size > MODEL_BYTES:
            raise ModelError(f"{file}: it is past the limit of {MODEL_BYTES >> 30} GiB for a model. {fix}")
        with safetensors.safe_open(file, "numpy") as stored:
            header = stored.metadata() or {}
            if "card" not in header:
                raise ModelError(
                    f"{file}: it has no card, so deepflash-ij did not make it. Train a model with 'train'."
                )
            card = json.loads(header["card"])
            if card["format"] > FORMAT or card["kind"] not in CARDS:
                raise ModelError(f"{file}: it comes from a newer release ({card['release']}). Upgrade deepflash-ij.")
            weights = tuple(stored.get_tensor(name) for name in sorted(stored.keys()))
        model = Model(CARDS[card["kind"]].model_validate(card), weights, path.name.removesuffix(SUFFIX))
    except ValidationError as error:
        fields = ", ".join(".".join(map(str, problem["loc"])) for problem in error.errors())
        raise ModelError(f"{file}: its card is damaged ({fields}). {fix}") from error
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(f"{file}: it is damaged, or is no deepflash-ij model ({first_line(error)}). {fix}") from error
    if model.sha256 != header.get("sha256"):
        raise ModelError(f"{file}: its weights are damaged (their checksum differs). {fix}")
    return model

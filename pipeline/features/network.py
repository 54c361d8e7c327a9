"""Local descriptors from a frozen, pretrained network (Cimpoi et al. 2015)."""

import inspect
import json
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field, field_validator
from threadpoolctl import ThreadpoolController

from pipeline.arrays import Array
from pipeline.features.base import Extractor, Features, grid_frames
from pipeline.features.weights import load_network, require_extra, weight_files
from pipeline.processor import FEATURES

CLASS_LAYERS = 4  # as in DINOv2's own linear evaluation (Oquab et al. 2024)
STRIDE = 32  # of a convolutional network's last map


class Network(Extractor):
    """The patch tokens of a vision transformer, or the last feature map of a convolutional network.

    The whole image is seen, in its own shape. It runs on a GPU if there is one.

    Parameters
    ----------
    model, revision : a Hugging Face name and, to pin it, a commit; or a folder.
    side : the image is scaled to as many pixels as a square of this side.
    tokens : "patches"; or "summary", one descriptor an image: the last four layers' class tokens, or else the
        patches' mean. Channels that differ only in this share one pass through the network.
    precision : "auto" multiplies in bfloat16 on a processor that has instructions for it.
    """

    model: str = "facebook/dinov2-small"
    revision: str | None = None
    side: Annotated[int, Field(ge=32, le=2048)] = 224
    tokens: Literal["patches", "summary"] = "patches"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    unit: ClassVar[float | None] = None
    colour: ClassVar[bool] = True
    counts: ClassVar[bool] = False
    cached: ClassVar[bool] = True

    @field_validator("model")
    @classmethod
    def _from_anywhere(cls, model: str) -> str:
        return str(folder.absolute()) if (folder := Path(model).expanduser()).is_dir() else model

    def model_post_init(self, _: Any) -> None:
        require_extra()

    def files(self) -> list[Path]:
        """Its weights and their settings."""
        return weight_files(self.model, self.revision)

    def load(self) -> "_Running":
        """The network, on its device."""
        return _Running(self.files()[0].parent, self.precision)

    @property
    def whole(self) -> "Network":
        """`extract` gives the patches and the summary together, whatever `tokens` says."""
        return self.model_copy(update={"tokens": "patches"})

    def extract(self, image: Array) -> tuple[Array, Array]:
        """Frames (n, 3) and descriptors (n, d): the patches, then the summary's parts, whose frames have no size."""
        running, (height, width) = self.loaded, image.shape[:2]
        patches, summary = running.run(_resized(image, self.side, running.stride))
        rows, columns = patches.shape[:2]
        xs, ys = (
            (np.arange(count) + 0.5) * length / count - 0.5 for count, length in ((columns, width), (rows, height))
        )
        centres = np.tile(np.array([width / 2, height / 2, 0], np.float32), (len(summary), 1))
        descriptors = np.vstack([patches.reshape(rows * columns, -1), summary])
        # Half precision halves the cache. All are rounded, so that a result never depends on what was cached.
        halves = np.clip(descriptors, -65504, 65504).astype(np.float16)
        return np.vstack([grid_frames(xs, ys, width / columns / 4), centres]), halves.astype(np.float32)

    def pick(self, features: Features) -> Features:
        """The patches, or the summary's parts end to end."""
        local = features.frames[:, 2] > 0
        if self.tokens == "patches":
            return Features(features.frames[local], features.descriptors[local], features.extent)
        return Features(features.frames[-1:], features.descriptors[~local].reshape(1, -1), features.extent)


def _resized(image: Array, side: int, stride: int) -> Array:
    """To whole patches, about as many as a square of this side has."""
    patches = max(side / stride, 1) ** 2
    rows = int(np.clip(round((patches * image.shape[0] / image.shape[1]) ** 0.5), 1, patches))
    size = max(round(patches / rows), 1) * stride, rows * stride
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC)


class _Running:
    def __init__(self, folder: Path, precision: str) -> None:
        import torch

        self.device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        self.network = load_network(folder).to(self.device)
        is_fast = self.device == "cpu" and bool({"avx512bf16", "amx-bf16"} & FEATURES)
        self.halved = precision == "bfloat16" or (precision == "auto" and is_fast)
        for layer in self.network.modules() if self.halved else ():
            if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):  # once, rather than for every image
                layer.to(torch.bfloat16)

        config, settings = self.network.config, folder / "preprocessor_config.json"
        self.stride = STRIDE if hasattr(config, "depths") else getattr(config, "patch_size", STRIDE)
        given = json.loads(settings.read_text()) if settings.exists() else {}
        self.mean = np.array(given.get("image_mean", (0.485, 0.456, 0.406)), np.float32)  # ImageNet's
        self.deviation = np.array(given.get("image_std", (0.229, 0.224, 0.225)), np.float32)
        stretches = "interpolate_pos_encoding" in inspect.signature(self.network.forward).parameters
        self.options = {"output_hidden_states": True} | ({"interpolate_pos_encoding": True} if stretches else {})
        self.threads = ThreadpoolController().select(user_api="openmp")

    def run(self, image: Array) -> tuple[Array, Array]:
        """The map (rows, columns, d) and the summary (parts, d) of an RGB image of whole patches."""
        import torch

        pixels = torch.from_numpy((image - self.mean) / self.deviation).permute(2, 0, 1)[None].to(self.device)
        torch.get_num_threads()  # sets up this thread, which would otherwise undo the limit
        # Images run side by side, each on one thread, so that no result depends on the number of threads.
        with (
            self.threads.limit(limits=1),
            torch.inference_mode(),
            torch.autocast(self.device, torch.bfloat16, self.halved),
        ):
            output = self.network(pixel_values=pixels, **self.options)
            last, shape = output.last_hidden_state[0].float(), [length // self.stride for length in image.shape[:2]]
            patches = last.permute(1, 2, 0) if last.ndim == 3 else last[-shape[0] * shape[1] :].reshape(*shape, -1)
            if last.ndim == 3 or len(last) == shape[0] * shape[1]:
                summary = patches.mean((0, 1))[None]
            else:
                earlier = [state[0, 0].float() for state in output.hidden_states[-CLASS_LAYERS:-1]]
                norm = getattr(self.network, "layernorm", None)
                summary = torch.stack([*(norm(token) for token in earlier if norm), last[0]])
        return patches.cpu().numpy(), summary.cpu().numpy()

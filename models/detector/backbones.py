"""The trunks that a detector can be built on, and their pretrained weights."""

import re
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
import torchvision
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional

from ...analysis.cache import cache_folder
from ...analysis.errors import PhytoscopeError

STRIDE = 8
_RESNET18_COMMIT = "bbd144b3e5565108aad885f145491d11bc6ce807"  # pragma: allowlist secret
_RESNET50_COMMIT = "767268603ca0cb0bfe326fa87277f19c419566ef"  # pragma: allowlist secret
_DINOV2_COMMIT = "4610ca143709d58a633b6397a74412c2c3842454"  # pragma: allowlist secret


@dataclass(frozen=True)
class Backbone:
    """An architecture, where its weights are, and the sizes that suit it."""

    architecture: str
    repository: str
    revision: str | None  # None: no revision has been verified, so only a local file will do
    plant_pixels: int = 48
    channels: int = 128
    tile: int = 256
    is_transformer: bool = False


def _transformer(architecture: str, weights: str, revision: str | None = None) -> Backbone:
    return Backbone(architecture, f"timm/{architecture}.{weights}", revision, is_transformer=True)


BACKBONES = {
    "fast": Backbone(
        "resnet18",
        "timm/resnet18.tv_in1k",
        _RESNET18_COMMIT,
        plant_pixels=20,
        channels=64,
        tile=768,
    ),
    "resnet50": Backbone(
        "resnet50", "timm/resnet50.a1_in1k", _RESNET50_COMMIT, plant_pixels=32, tile=512
    ),
    "resnext101": Backbone(
        "resnext101_32x8d", "timm/resnext101_32x8d.tv2_in1k", None, plant_pixels=32, tile=512
    ),
    "dinov2": _transformer("vit_small_patch14_dinov2", "lvd142m", _DINOV2_COMMIT),
    "dinov3-small": _transformer("vit_small_patch16_dinov3", "lvd1689m"),
    "dinov3-base": _transformer("vit_base_patch16_dinov3", "lvd1689m"),
    "dinov3-large": _transformer("vit_large_patch16_dinov3", "lvd1689m"),
    "dinov3-satellite": _transformer("vit_large_patch16_dinov3", "sat493m"),
}


class Trunk(nn.Module):
    """Bands in; one map of features at `STRIDE` out. `body` is the pretrained part."""

    body: nn.Module
    stem_name: str
    blocks: list[nn.Module]

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = channels
        self.mix = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
        )

    @property
    def stem(self) -> nn.Module:
        """The body's first convolution, the only layer whose size depends on the bands."""
        return self.body.get_submodule(self.stem_name)


class ResNetTrunk(Trunk):
    """A ResNet cut after stride 16: what lies deeper describes things larger than a plant."""

    stem_name = "conv1"

    def __init__(self, backbone: Backbone, bands: int) -> None:
        super().__init__(backbone.channels)
        body = getattr(torchvision.models, backbone.architecture)()
        del body.layer4, body.fc
        body.conv1 = nn.Conv2d(bands, 64, kernel_size=7, stride=2, padding=3, bias=False)
        self.body = body
        self.blocks = [*body.layer1, *body.layer2, *body.layer3]
        width = 128 * body.layer2[0].expansion
        self.fine = nn.Conv2d(width, backbone.channels, 1)
        self.coarse = nn.Conv2d(2 * width, backbone.channels, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        """Features at `STRIDE` for a batch of tiles, whose sides must be multiples of 16."""
        for name in ("conv1", "bn1", "maxpool", "relu", "layer1", "layer2"):
            pixels = self.body.get_submodule(name)(pixels)
        context = self.coarse(self.body.get_submodule("layer3")(pixels))
        summed = self.fine(pixels) + functional.interpolate(context, scale_factor=2)
        merged: Tensor = self.mix(summed)
        return merged


class TransformerTrunk(Trunk):
    """A vision transformer's last tokens, doubled in resolution."""

    stem_name = "patch_embed.proj"

    def __init__(self, backbone: Backbone, bands: int) -> None:
        import timm

        super().__init__(backbone.channels)
        body = timm.create_model(
            backbone.architecture, in_chans=bands, num_classes=0, dynamic_img_size=True
        )
        self.body = body
        self.blocks = list(body.get_submodule("blocks").children())
        width, _, self.patch, _ = self.stem.get_parameter("weight").shape
        self.doubled = nn.ConvTranspose2d(width, backbone.channels, 2, 2)

    def forward(self, pixels: Tensor) -> Tensor:
        """Features at `STRIDE` for a batch of tiles, whose sides must be multiples of 16."""
        rows = pixels.shape[-2] // 16
        columns = pixels.shape[-1] // 16
        if self.patch != 16:
            size = rows * self.patch, columns * self.patch
            pixels = functional.interpolate(pixels, size, mode="bilinear")
        tokens = self.body.forward_features(pixels)  # type: ignore[operator]
        patches = tokens[:, -rows * columns :].transpose(1, 2).unflatten(2, (rows, columns))
        merged: Tensor = self.mix(self.doubled(patches))
        return merged


def build_trunk(name: str, bands: int) -> Trunk:
    """The trunk of one of `BACKBONES`, with random weights, for this many bands."""
    backbone = BACKBONES[name]
    kind = TransformerTrunk if backbone.is_transformer else ResNetTrunk
    return kind(backbone, bands)


def load_pretrained(trunk: Trunk, name: str, bands: list[str], file: Path | None) -> None:
    """Fill the trunk's body from `file`, or else from the hub."""
    file = file or download(name)
    try:
        weights = safetensors.torch.load_file(file)
        stem = f"{trunk.stem_name}.weight"
        weights[stem] = adapted_stem(weights[stem], ["red", "green", "blue"], bands)
        trunk.body.load_state_dict(
            {key: weights[key] for key in trunk.body.state_dict() if "num_batches" not in key}
        )
    except (SafetensorError, KeyError, RuntimeError, IndexError) as error:
        raise PhytoscopeError(
            f"{file.name} does not hold the weights of the {name} backbone. {_by_hand(name)}"
        ) from error


def adapted_stem(weight: Tensor, known: list[str], wanted: list[str]) -> Tensor:
    """First-layer filters for other bands: known bands keep theirs, new ones share the average."""
    shared = weight.mean(dim=1) / 2
    filters = [weight[:, known.index(band)] if band in known else shared for band in wanted]
    strength = sum(1 if band in known else 0.5 for band in wanted)
    return torch.stack(filters, dim=1) * len(known) / strength


def download(name: str) -> Path:
    """The path of a backbone's weights at their pinned revision, fetched if not yet cached."""
    from huggingface_hub import hf_hub_download

    backbone = BACKBONES[name]
    if backbone.revision is None:
        raise PhytoscopeError(f"The {name} backbone needs its weights as a file. {_by_hand(name)}")
    wanted = backbone.repository, "model.safetensors"
    try:
        file = hf_hub_download(*wanted, revision=backbone.revision)
        if not Path(file).is_file():  # its cache is made of links, which some disks only pretend to
            plain = cache_folder() / "weights" / backbone.revision
            file = hf_hub_download(*wanted, revision=backbone.revision, local_dir=plain)
    except Exception as error:  # the hub's client passes on whatever its HTTP library raises
        cause = error.__cause__ or error
        why = re.sub(r"//\S*@", "//", f"{type(cause).__name__}: {cause}")  # a proxy's password
        raise PhytoscopeError(
            f"The weights of the {name} backbone could not be downloaded ({why[:300]}). Check the "
            "connection and the proxy (in QGIS, under Options > Network), or do this on another "
            f"computer: {_by_hand(name)}"
        ) from error
    return Path(file)


def _by_hand(name: str) -> str:
    return (
        f"Download model.safetensors from https://huggingface.co/{BACKBONES[name].repository} "
        "(accepting its licence if asked) and give it as WEIGHTS."
    )

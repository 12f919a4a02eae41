"""Where a dataset's samples come from: files or arrays."""

import io
import threading
import zlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from PIL import Image

from srnet_runtime.datasets import checks
from srnet_runtime.datasets.checks import DatasetError, MaskSummary
from srnet_runtime.datasets.pairs import Listing, Pair
from srnet_runtime.images.decoding import ImageError
from srnet_runtime.images.masks import Classes, Mask, is_transparent, mask_from_array
from srnet_runtime.images.photos import checked_pixels, read_photo
from srnet_runtime.threads import core_count, map_ahead

Sample: TypeAlias = tuple[Image.Image, Image.Image]

CACHE_BYTES = 2**30
# Smaller photos decode about as fast as their cached copies would.
_LARGE_PIXELS = 640 * 480


class Source(Protocol):
    """Named samples: each an RGB photo or an RGBA cut-out, and a mask in mode L of its size."""

    names: list[str]
    checksums: list[int]  # Of each sample's content.
    photo_checksums: list[int]  # Of the photo alone.

    def read(self, index: int) -> Sample: ...


class FileSource:
    """Pairs of files, checked once and then read as they are needed.

    A large photo is downsized once and kept, compressed, in a cache of `CACHE_BYTES`. One
    that does not fit there is downsized again each time, to the same pixels.
    """

    def __init__(self, listing: Listing, image_size: int) -> None:
        self.pairs = list(listing.pairs)
        self.names = [pair.name for pair in self.pairs]
        self.checksums, self.photo_checksums = [0] * len(self.pairs), [0] * len(self.pairs)
        self._image_size = image_size
        self._side = image_size * 3 // 2  # Room for a crop.
        self._cache: dict[int, tuple[bytes, bytes]] = {}
        self._cache_bytes = 0
        self._lock = threading.Lock()
        problems, summaries = [text for _, text in listing.problems], {}
        outcomes = map_ahead(self._check, range(len(self.pairs)), min(8, core_count()))
        for pair, outcome in zip(self.pairs, outcomes, strict=True):
            if isinstance(outcome, MaskSummary):
                summaries[pair.label] = outcome
            else:
                problems += outcome
        faint = checks.review(summaries, problems)
        for index, pair in enumerate(self.pairs):
            if pair.label in faint:
                self.pairs[index] = pair.as_faint()
                self._cache.pop(index, None)

    def read(self, index: int) -> Sample:
        files = self._cache.get(index)
        if files is None:
            sample = self._read(self.pairs[index])
            if not self._is_large(sample):
                return sample
            files = self._downsized(sample)
        return Image.open(io.BytesIO(files[0])), Image.open(io.BytesIO(files[1]))

    def _read(self, pair: Pair) -> Sample:
        return pair.read_photo(self._image_size).on_white(), pair.read_mask().image

    def _read_checked(self, pair: Pair) -> tuple[Image.Image, Mask]:
        problems = []

        def attempt(step: Callable, *arguments: object) -> Any:
            try:
                return step(*arguments)
            except (ImageError, OSError) as error:
                problems.append(str(error))
                return None

        photo, mask = attempt(pair.read_photo, self._image_size), attempt(pair.read_mask)
        if problems:
            raise DatasetError(problems)
        checks.check_fit(pair, photo, mask)
        return photo.on_white(), mask

    def _check(self, index: int) -> MaskSummary | list[str]:
        pair = self.pairs[index]
        try:
            photo, mask = self._read_checked(pair)
        except DatasetError as error:
            return error.problems
        except (ImageError, OSError) as error:
            return [str(error)]
        labels = mask.image.tobytes() if pair.is_json else pair.mask.read_bytes()
        self.photo_checksums[index] = zlib.crc32((pair.image or pair.mask).read_bytes())
        self.checksums[index] = zlib.crc32(labels, self.photo_checksums[index])
        if self._is_large(sample := (photo, mask.image)):
            files = self._downsized(sample)
            with self._lock:
                if self._cache_bytes + sum(map(len, files)) <= CACHE_BYTES:
                    self._cache[index] = files
                    self._cache_bytes += sum(map(len, files))
        return MaskSummary.of(mask)

    def _is_large(self, sample: Sample) -> bool:
        return sample[1].width * sample[1].height > max(_LARGE_PIXELS, self._side**2)

    def _downsized(self, sample: Sample) -> tuple[bytes, bytes]:
        """The sample as two small files."""
        photo, mask = sample
        size = min(self._side, mask.width), min(self._side, mask.height)
        photo = photo.resize(size, Image.Resampling.BICUBIC)
        mask = mask.resize(size, Image.Resampling.BILINEAR, reducing_gap=3)
        return _encoded(photo, "JPEG", quality=95, subsampling=0), _encoded(mask, "PNG")


class CutoutSource(FileSource):
    """Pictures with a transparent background, which are their own masks."""

    def _read(self, pair: Pair) -> Sample:
        cutout = read_photo(pair.mask).image
        if not is_transparent(cutout):
            raise ImageError(f"{pair.mask} is neither one of a pair nor a transparent cut-out.")
        cutout = cutout.convert("RGBA")
        return cutout, cutout.getchannel("A")

    def _read_checked(self, pair: Pair) -> tuple[Image.Image, Mask]:
        cutout, alpha = self._read(pair)
        return cutout, Mask(alpha, stated=True)

    def _downsized(self, sample: Sample) -> tuple[bytes, bytes]:
        cutout = sample[0].crop(sample[1].getbbox() and _with_margin(sample[1]))
        cutout.thumbnail((self._side, self._side))
        return _encoded(cutout, "PNG", compress_level=1), _encoded(cutout.getchannel("A"), "PNG")


class ArraySource:
    """Photos and masks that are in memory: two arrays, or two lists of arrays."""

    def __init__(
        self, images: Sequence[np.ndarray], masks: Sequence[np.ndarray], classes: Classes | None
    ) -> None:
        if len(images) != len(masks) or not len(images):
            raise ValueError(
                "There must be one mask for each image, and at least one. "
                f"Received: {len(images)} images and {len(masks)} masks"
            )
        if classes is not None and any(np.any(np.greater(mask, 1)) for mask in masks):
            # These are class numbers, so a float mask that has only class 1 is not one in 0..1.
            masks = [np.asarray(m, np.uint8) if np.isin(m, (0, 1)).all() else m for m in masks]
        self._images, self._masks, self._classes = images, masks, classes
        self.names = [str(index) for index in range(len(images))]
        self.checksums: list[int] = []
        self.photo_checksums: list[int] = []
        problems, summaries = [], {}
        for index in range(len(images)):
            try:
                photo, mask = self._read(index)
            except ImageError as error:
                problems.append(str(error))
                continue
            self.photo_checksums.append(zlib.crc32(photo.tobytes()))
            self.checksums.append(zlib.crc32(mask.image.tobytes(), self.photo_checksums[-1]))
            summaries[f"masks[{index}]"] = MaskSummary.of(mask)
        self._faint = checks.review(summaries, problems)

    def read(self, index: int) -> Sample:
        photo, mask = self._read(index)
        return photo, (mask.as_faint() if f"masks[{index}]" in self._faint else mask).image

    def _read(self, index: int) -> tuple[Image.Image, Mask]:
        pixels = checked_pixels(np.asarray(self._images[index]), f"images[{index}]")
        mask = mask_from_array(np.asarray(self._masks[index]), f"masks[{index}]", self._classes)
        if pixels.shape[:2] != (shape := mask.image.size[::-1]):
            raise ImageError(
                f"masks[{index}] is {shape}, but images[{index}] is {pixels.shape[:2]}."
            )
        return read_photo(pixels).on_white(), mask


def _with_margin(mask: Image.Image) -> tuple[int, int, int, int]:
    """The subject's box and a little more, so that only a side that was cut off looks it."""
    box = np.array(mask.getbbox())
    margin = max(box[2:] - box[:2]) // 20 + 1
    return tuple(np.clip(box + np.array([-1, -1, 1, 1]) * margin, 0, mask.size * 2).tolist())


def _encoded(image: Image.Image, file_format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()

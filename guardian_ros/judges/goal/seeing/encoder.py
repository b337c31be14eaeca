"""The goal judge's encoder: all of its layers for a verdict, and the first half for watching.

Half of them follow a motion as well as all do. But on real robots they let more failures pass.
"""

import copy
from pathlib import Path

from guardian_ros.core.cache import cache_root
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.judges.goal.seeing.camera import Encode
from guardian_ros.runtimes.feature_cache import cached, folder_of
from guardian_ros.runtimes.patch_encoder import GOAL, PatchEncoder
from guardian_ros.runtimes.source import Source


class Encoder:
    """Attributes:
    folder: In the cache, for what was learned from its features.
    """

    def __init__(self, source: Source, settings: Settings, device: str) -> None:
        self._cache, self._caching = cache_root(settings), False
        self._whole = PatchEncoder(source, device, self._cache, settings.threads, GOAL)
        self._shallow = self._whole.shallow()
        self.digest, self.precision = self._whole.digest, self._whole.precision
        self.folder: Path = folder_of(self._shallow, self._cache)

    def caching(self) -> "Encoder":
        """One that keeps each picture's features on disk."""
        other = copy.copy(self)
        other._caching = True
        return other

    def for_verdicts(self, stop: Stop) -> Encode:
        return self._encoding(self._whole, stop)

    def for_watching(self, stop: Stop) -> Encode:
        return self._encoding(self._shallow, stop)

    def _encoding(self, encoder: PatchEncoder, stop: Stop) -> Encode:
        if not self._caching:
            return lambda pictures: encoder.encode_all(pictures, stop)
        encode = cached(encoder, self._cache)
        return lambda pictures: [encode(picture, stop) for picture in pictures]

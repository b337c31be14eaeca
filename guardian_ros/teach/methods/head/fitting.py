"""From a training set to a head's files."""

import dataclasses
import json

import torch

from guardian_ros.core.cache import cache_root
from guardian_ros.judges.head.familiarity import Familiarity
from guardian_ros.judges.head.judge import ARRAYS, GRAPH, VOCABULARY
from guardian_ros.judges.head.reading import CATEGORIES
from guardian_ros.judges.head.vocabulary import Vocabulary
from guardian_ros.runtimes.arrays import save_arrays
from guardian_ros.runtimes.feature_cache import cached
from guardian_ros.runtimes.graphs import on_best_device
from guardian_ros.runtimes.patch_encoder import PatchEncoder
from guardian_ros.runtimes.source import Source
from guardian_ros.teach.methods.head.clips import fit_projection, read_clips
from guardian_ros.teach.methods.head.graph import write_graph
from guardian_ros.teach.methods.head.training import train_network
from guardian_ros.teach.methods.trained.method import Learned, TrainingSet


def fit_head(training_set: TrainingSet, source: Source, steps: int) -> Learned:
    settings, folder = training_set.settings, training_set.folder
    cache = cache_root(settings)
    recorded = [e for e in training_set.episodes if not e.synthetic]
    encoder, _ = on_best_device(
        settings, lambda d: PatchEncoder(source, d, cache, settings.threads)
    )
    encode = cached(encoder, cache)
    projection = fit_projection(training_set.episodes, encode, training_set.seed)
    clips = read_clips(training_set.episodes, encode, projection)

    # Only what was really asked or done: a made-up wrong instruction is not one that it knows.
    real = [e for e in training_set.episodes if e.success or not e.synthetic]
    vocabulary = Vocabulary.learn([e.instruction for e in real], training_set.aliases)
    if settings.threads:
        torch.set_num_threads(settings.threads)
    write_graph(train_network(clips, vocabulary, steps, training_set.seed), folder / GRAPH)

    mean_features = clips.mean_features[clips.frames.transpose(2, 0, 1)].reshape(
        -1, len(recorded[0].views), len(projection)
    )
    groups = [sharing[0].extra["group"] for sharing in clips.episodes] * 2
    familiarity = Familiarity.learn(mean_features, groups, training_set.seed)
    save_arrays(folder / ARRAYS, {"projection": projection, **familiarity.arrays()})
    (folder / VOCABULARY).write_text(json.dumps(dataclasses.asdict(vocabulary)), encoding="utf-8")
    # From synthetic failures alone, every mishap would be called `no_progress`.
    categories = [name for name in CATEGORIES if any(e.category == name for e in recorded)]
    details = {"encoder_digest": encoder.digest, "categories": categories, "steps": steps}
    return Learned(str(source.folder or source.name), details)

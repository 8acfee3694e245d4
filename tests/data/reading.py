"""Loading data as a suite's case does."""

from harness.data.loading import adopt, load
from harness.data.source import Preprocess, Source


def described(*, preprocess="none", seed=0, repeat=0, layout=None, memory_mb=4096, **description):
    return load(Source(description, Preprocess(preprocess), seed, repeat), layout=layout, memory_mb=memory_mb)


def read(path, **keys):
    return described(file=str(path), **keys)


def adopted(value, preprocess="none", memory_mb=4096, **keys):
    return adopt(value, keys, Preprocess(preprocess), memory_mb=memory_mb)

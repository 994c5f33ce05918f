"""Text on nodes as features: its TF-IDF, or a sentence-transformers model's embeddings."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from glob import glob
from hashlib import sha256
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from nodebench.errors import InputError, some

from .cache.folders import cached, folder_for
from .cleaning.feature_checks import CLOSE
from .cleaning.label_copies import copied_columns, sample
from .graph import TEXT, FeatureArray, Graph, compact
from .readers.reader import ReadOptions
from .splits import held_out_parts

MAX_WORDS = 5000
MARKS = "".join(each for each in map(chr, range(0x3100)) if unicodedata.category(each)[0] == "M")  # not in \w
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff"  # Thai to Khmer, kana and Han
WORD = rf"[^\W{UNSPACED}]+(?:[{MARKS}]+[^\W{UNSPACED}]*)*|\w[{MARKS}]*"  # in UNSPACED, one character


def with_text(graph: Graph, columns: list[np.ndarray], options: ReadOptions) -> Graph:
    """The graph with each node's cells in these columns as the lines of its text."""
    if TEXT in graph.attributes:
        raise InputError(f'an attribute is called "{TEXT}", as the nodes\' text is. Rename it.')
    cells = np.array([[cell if isinstance(cell, str) else "" for cell in each] for each in columns], object)
    texts = np.array(["\n".join(filter(None, row)) for row in cells.T], object)
    parts = [graph.labelled, *held_out_parts(graph, [*options.splits, "fixed"])]
    rows = np.unique(np.concatenate([sample(np.flatnonzero(part)) for part in parts]))
    labels, parts = graph.labels[rows], [part[rows] for part in parts]
    for each in [*cells, texts] if len(cells) > 1 else [texts]:
        terms, code = _tf_idf(*_counted(each[rows], analyzer=_phrases))
        if TEXT not in options.keep and (at := copied_columns(code != 0, labels, parts[0], parts, CLOSE)):
            raise InputError(
                f"in the text, {some(terms[at])} only restates the label, so models would see the held-out "
                f"labels. Take it out. If it was not made from the labels, add keep: [{TEXT}] to the dataset's entry."
            )
    return replace(graph, attributes=graph.attributes | {TEXT: np.arange(len(texts))}, texts=texts)


def _phrases(text: str) -> list[str]:
    """Where to look for a label. A class's name alone may also be an honest word of other classes."""
    return [repr(text), *(words := re.findall(WORD, text.lower())), *map(" ".join, pairwise(words))]


def encoded(graph: Graph, options: ReadOptions) -> Graph:
    """The graph with its text's features after any others, and with a hash of all that decides them."""
    words, code = _tf_idf(*_counted(texts := graph.values_of(TEXT)))
    coding, code = _embeddings(texts, options.encoder) if options.encoder else (words.tolist(), code)
    features = _joined(np.empty((len(texts), 0), np.float32) if graph.features_from else graph.features, code)
    made_from = _hash([replace(graph, inductive=options.inductive).digest, coding])
    word_columns = 0 if options.encoder else len(words)
    return replace(graph, features=features, features_from="", word_columns=word_columns, made_from=made_from)


def with_words_of(graph: Graph, train: np.ndarray) -> Graph:
    """The graph with the words of its TF-IDF, and their weights, taken from the `train` nodes alone."""
    if not graph.word_columns:
        return graph
    code = _tf_idf(*_words_of(graph), train)[1]
    return replace(graph, features=_joined(graph.features[:, : -graph.word_columns], code), word_columns=0)


def _joined(features: FeatureArray, code: FeatureArray) -> FeatureArray:
    if not code.shape[1]:
        raise InputError("no word is in the text of two nodes that TF-IDF is fitted on. Name an encoder.")
    if isinstance(features, np.ndarray) and isinstance(code, np.ndarray):
        return compact(np.hstack([features, code]))
    return compact(sp.hstack([sp.csr_array(features), sp.csr_array(code)], format="csr"))


@lru_cache(maxsize=1)  # for the graph's next run
def _words_of(graph: Graph) -> tuple[np.ndarray, sp.csr_matrix]:
    return _counted(graph.values_of(TEXT))


def _counted(texts: np.ndarray, **how: Any) -> tuple[np.ndarray, sp.csr_matrix]:
    """All words, and how often each text has each."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(token_pattern=None if how else WORD, **how)
    try:
        counts = counter.fit_transform(texts)
    except ValueError as error:
        raise InputError("the text has no word. Name other columns in columns: {text: [...]}.") from error
    return counter.get_feature_names_out(), counts


def _tf_idf(
    words: np.ndarray, counts: sp.csr_matrix, fit_on: Any = slice(None)
) -> tuple[np.ndarray, sp.csr_array]:
    """The words that most of the texts `fit_on` have, and every text's TF-IDF of them."""
    from sklearn.feature_extraction.text import TfidfTransformer

    having = counts[fit_on].getnnz(axis=0)
    # scikit-learn's max_features breaks ties by a sort that depends on the processor.
    commonest = np.argsort(-having, kind="stable")[:MAX_WORDS]
    chosen = np.sort(commonest[having[commonest] > 1])
    counts = counts[:, chosen]
    code = TfidfTransformer().fit(counts[fit_on]).transform(counts) if len(chosen) else counts
    return words[chosen], sp.csr_array(code)


def _embeddings(texts: np.ndarray, encoder: str) -> tuple[str, np.ndarray]:
    """A hash of the encoder, and its embeddings. They are computed once for these texts."""
    of_folder = encoder_hash(encoder)

    def encode() -> tuple[str, np.ndarray]:
        if not find_spec("sentence_transformers"):
            raise InputError('encoder needs an extra. In nodebench\'s folder, run: pip install ".[text]"')
        from sentence_transformers import SentenceTransformer

        print(f"Encoding {len(texts):,} texts once, with {encoder}", file=sys.stderr)
        try:
            model = SentenceTransformer(encoder)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f'encoder: "{encoder}" is no folder or name of a model ({cause})') from error
        # BERT's pooler is not used, and is drawn at random where a model comes without one.
        weights = (each.data.float().cpu() for name, each in model.named_parameters() if "pooler" not in name)
        stamp = of_folder or _hash([encoder, *sorted(sha256(each.numpy()).digest() for each in weights)])
        return stamp, np.asarray(model.encode(texts.tolist(), show_progress_bar=True), np.float32)

    return cached(folder_for("texts", "embeddings", [of_folder or encoder, _hash(texts)]), encode).value


def encoder_files(encoder: str | None) -> dict[str, Path]:
    """If the encoder is a folder, its files by their places in it. Unlike rglob, glob follows links."""
    places = map(Path, glob("**", root_dir=encoder, recursive=True) if encoder else ())  # noqa: PTH207
    return {each.as_posix(): path for each in sorted(places) if (path := Path(str(encoder), each)).is_file()}


def encoder_hash(encoder: str | None) -> str:
    """Of an encoder's folder, wherever that is. Empty for any other encoder."""
    files = encoder_files(encoder).items()
    return _hash((name, sha256(path.read_bytes()).digest()) for name, path in files) if files else ""


def _hash(parts: Iterable[object]) -> str:
    return sha256(repr(list(parts)).encode()).hexdigest()[:20]

"""CAM++ as its users run it without Sayso: whole recordings, the mean of the takes' embeddings, and a cosine."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from campplus_vectors import embed_set
from listed import rows_of

from sayso.evaluation import metrics
from sayso.models.supervectors import length_normalise


def cosines(network: Path, folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of one list's genuine trials and of its strangers'. The embeddings are made once and kept."""
    kept = folder.parent / "plain-vectors" / f"{folder.name}.npz"
    kept.parent.mkdir(exist_ok=True)
    embed_set(network, folder, kept)
    paths, vectors = np.load(kept).values()
    vector_of, takes = dict(zip(paths, length_normalise(vectors), strict=True)), defaultdict(list)
    for row in rows_of(folder / "enrol.csv"):
        takes[row["model"]].append(vector_of[row["path"]])
    voices = {person: length_normalise(np.mean(own, axis=0, keepdims=True))[0] for person, own in takes.items()}
    trials = rows_of(folder / f"trials-{name}.csv")
    scores = np.array([voices[row["model"]] @ vector_of[row["path"]] for row in trials])
    genuine = np.array([row["label"] == "target" for row in trials])
    return scores[genuine], scores[~genuine]


def threshold(network: Path, bench: Path, far: float) -> float:
    """Return the threshold that someone with no labelled calls could set: on read speech over simulated phone lines."""
    return metrics.threshold_at(cosines(network, bench / "free", "matched")[1], far)

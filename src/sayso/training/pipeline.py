"""`train`: a development list, a background and a recipe in; a model out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from os import PathLike, fspath
from pathlib import Path
from typing import Any, get_args

from threadpoolctl import threadpool_limits

from sayso.decision.tail import DEFAULT_FAR
from sayso.errors import TrainingError
from sayso.lists import Utterance, read_development
from sayso.runtime.runner import Runner
from sayso.systems.embedding import Embedding
from sayso.systems.fused import Condition, Scorer
from sayso.training.corpora.corpus import BACKGROUND, DEVELOPMENT, SPARE, Corpus, survey
from sayso.training.estimators.data import TrainingData
from sayso.training.estimators.embeddings import PULLED, Pulled
from sayso.training.parts.background import Background
from sayso.training.recipe import Recipe, read_recipe, require_room
from sayso.training.trainer import Trainer
from sayso.verifier import BUNDLED, Model, from_bytes, is_model, load

Listed = str | PathLike[str] | Sequence[Utterance]

DEFAULT = "default"  # As a background: the pulled model, if the recipe has a use for it, and else the bundled one.


def train(
    development: Listed,
    condition: Condition,
    *,
    background: Listed | Model | None = DEFAULT,
    recipe: Recipe | str | PathLike[str] = "default",
    seed: int = 0,
    far: float = DEFAULT_FAR,
    embedding: str | PathLike[str] | None = None,
    lists: Mapping[str, Listed] | None = None,
    work: Runner | None = None,
    skipped: list[str] | None = None,
) -> Model:
    """Train a model. The same lists, recipe and seed give the same one.

    background: a list, a model or its file, "bundled", or None to learn everything from the development list.
    far: the model's default false-accept rate. lists: any others that the recipe names.
    embedding: a network's file, which joins the recipe as the system `network`, in place of a pulled one.
        With "none" there is neither.
    skipped: gets a line for each recording left out, with the cause.
    """
    work = work or Runner()
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(recipe)
    wanted = embedding is None and any(isinstance(spec, Pulled) for spec in recipe.systems.values())
    source, network = _sources(background, wanted)
    recipe = recipe if network else recipe.without_pulled()
    if embedding not in (None, "none"):
        recipe = recipe.with_system("network", Embedding(file=fspath(embedding)))
    _check_call(condition, recipe, seed, far, lists or {})
    require_room(recipe)
    prior = source if isinstance(source, Model) else None
    if prior and prior.band != recipe.band:
        raise TrainingError(
            f"the background model hears the {prior.band} band and the recipe the {recipe.band} band: "
            "give --background a list, or none"
        )
    given = {DEVELOPMENT: development, **(lists or {})}
    if not (source is None or isinstance(source, Model)):
        given[BACKGROUND] = source
    recordings = {name: _read(each) for name, each in given.items()}
    recorded = recipe.model_copy(update={"systems": {name: spec.recorded() for name, spec in recipe.systems.items()}})
    with threadpool_limits(1):
        parts = Background.of_model(work, prior.background, recipe) if prior else None
        corpora = {
            name: survey(
                work, _title(name, given[name]), listed, recipe.band, condition != "free" and name != BACKGROUND
            )
            for name, listed in recordings.items()
        }
        if skipped is not None:
            skipped += [line for corpus in corpora.values() for line in corpus.skipped]
        origin = {"sayso": version("sayso"), "seed": seed, "lists": {n: _tally(c) for n, c in corpora.items()}}
        origin |= {"background": prior.id if prior else "list" if BACKGROUND in corpora else "none"}
        if parts is None:
            alone = BACKGROUND not in corpora
            parts = Background.of_list(work, corpora[DEVELOPMENT if alone else BACKGROUND], recipe, seed)
            corpora |= {BACKGROUND: parts.spare, **({SPARE: parts.spare} if alone else {})} if parts.spare else {}
        parts.parts |= {PULLED: network} if network else {}
        model = Trainer(recipe, TrainingData(work, recipe, parts, corpora, seed), condition, prior, far).model()
    work.cache.trim()
    model = replace(model, recipe=recorded.model_dump(exclude_none=True), origin=origin | model.origin)
    return from_bytes(model.to_bytes(), "the trained model")  # Exactly the model that its file will give.


def _check_call(condition: str, recipe: Recipe, seed: int, far: float, lists: Mapping[str, Listed]) -> None:
    if condition not in get_args(Condition):
        raise TrainingError(f"unknown condition {condition!r}: choose from {', '.join(get_args(Condition))}")
    if seed < 0:
        raise TrainingError(f"the seed must not be negative, and is {seed}")
    if not 0 < far <= 0.5:
        raise TrainingError(f"a false-accept rate is a fraction above 0 and up to 0.5, such as 0.005, not {far:g}")
    if unknown := sorted(recipe.lists - {DEVELOPMENT, BACKGROUND, *lists}):
        raise TrainingError(f"the recipe draws on a list named {unknown[0]!r}: give --list {unknown[0]}=PATH")
    if unused := sorted(set(lists) - (recipe.lists - {DEVELOPMENT, BACKGROUND})):
        raise TrainingError(f"the recipe draws on no other list named {unused[0]!r}")


def _sources(background: Listed | Model | None, wanted: bool) -> tuple[Listed | Model | None, Scorer | None]:
    """Return the background, opened if it is a model, and the pulled network if one is `wanted` and there is one."""
    if background in (BUNDLED, DEFAULT):
        model = load(None if wanted and background == DEFAULT else BUNDLED)
        return model, model.background.get(PULLED)
    if isinstance(background, str | PathLike) and Path(background).is_file() and is_model(background):
        background = load(background)
    if not wanted:
        return background, None
    holder = background if isinstance(background, Model) and PULLED in background.background else load()
    return background, holder.background.get(PULLED)


def _read(listed: Listed) -> Sequence[Utterance]:
    return read_development(listed) if isinstance(listed, str | PathLike) else listed


def _title(name: str, listed: Listed) -> str:
    return Path(listed).name if isinstance(listed, str | PathLike) else f"the {name} list"


def _tally(corpus: Corpus) -> dict[str, Any]:
    return {
        "recordings": len(corpus.items),
        "skipped": len(corpus.skipped),
        "speakers": len(corpus.speakers),
        "sessions": len({item.sitting for item in corpus.items}),
        "speech_seconds": round(sum(item.quality.speech_seconds for item in corpus.items), 1),
    }

"""Health, metrics, and what the service says about itself."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from sayso.accounts.attempts import cohort
from sayso.decision.cohort import MeasuredRate
from sayso.service import shapes
from sayso.service.context import AnyKey, Monitor
from sayso.systems.fused import Mode

router = APIRouter(tags=["Operations"])


class VoiceFailures(BaseModel):
    attempts: int = Field(description="Logins and calls of the last 30 days that were accepted, or rejected by voice")
    rejected: int
    share: float | None


class Rates(BaseModel):
    model: str
    far: float = Field(description="The stated false-accept rate")
    between_profiles: dict[Mode, MeasuredRate] = Field(description="For each kind of trial that has enough people")
    failed_by_voice: VoiceFailures


@router.get("/health")
def health(request: Request) -> dict[str, str]:
    """200 if the model is loaded and the store can be written to, and otherwise 503. Needs no key."""
    request.app.state.service.store.database.require_writable()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Monitor) -> Response:
    """Prometheus metrics, summed over this machine's workers. Scope: `metrics`."""
    rates = cohort.rates(request.store, request.model, request.service.far)
    return Response(request.service.metrics.render(rates), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/rates")
def read_rates(request: Monitor) -> Rates:
    """The false accepts between the store's people, and the attempts that failed by voice. Scope: `metrics`."""
    return Rates(**cohort.report(request.store, request.model, request.service.far))


@router.get("/v1/model")
def read_model(request: AnyKey) -> shapes.ModelFacts:
    """The model in use, and the service's false-accept rate. For any key."""
    model, far = request.model, request.service.far
    return shapes.ModelFacts(
        id=model.id,
        condition=model.condition,
        rate=model.rate,
        phrase=" ".join(model.phrase) or None,
        vocabulary=list(model.vocabulary),
        far=far,
        threshold=model.threshold(far),
    )

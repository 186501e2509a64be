"""Gets a reply: from each of a role's models in turn, within the day's cap."""

import logging
import time
from contextlib import suppress
from dataclasses import replace

from wakeful_common.errors import OutageError, RefusedError, WakefulError, WindowError
from wakeful_common.messages import ModelReply, ModelRequest, Role, Usage
from wakeful_common.settings import Settings
from wakeful_gateway.attempt import AttemptError, Kind, TooLongError, cause_of
from wakeful_gateway.catalog.choices import Choices
from wakeful_gateway.catalog.models import Model, Models
from wakeful_gateway.completion.caller import Emit, RetryingCaller, input_tokens_of
from wakeful_gateway.spending.budget import Budget, Purchase

_log = logging.getLogger(__name__)

NO_MODEL = (
    "No model is configured. Choose one on the web page. "
    "Or set WAKEFUL_MODEL=openai/MODEL, with the model's name for MODEL, and OPENAI_API_KEY=your-key, then start "
    "Wakeful again. For Ollama, set WAKEFUL_MODEL=ollama/MODEL and no key. For another local server, set "
    "OPENAI_BASE_URL=http://localhost:8000/v1 instead of the key. With Docker, put "
    "these in a file named .env beside docker-compose.yml, and write host.docker.internal for localhost."
)
_WITHOUT_TOOLS = (
    "It cannot set reminders, keep notes or open files. The owner can turn tools on in its server, or choose another."
)
_ERRORS: dict[Kind, type[WakefulError]] = {"outage": OutageError, "refusal": RefusedError, "empty": RefusedError}


class Fallback:
    """Tries a role's models in order until one answers."""

    def __init__(
        self, settings: Settings, choices: Choices, models: Models, budget: Budget, caller: RetryingCaller
    ) -> None:
        self._settings, self._choices, self._models = settings, choices, models
        self._budget, self._caller = budget, caller

    async def complete(self, request: ModelRequest, emit: Emit) -> ModelReply:
        names, failures, first = self._choices.models_for(request.role), [], None
        remedy: type[WakefulError] | None = None  # of the first model for which waiting or shortening could help
        for name in names:
            try:
                model = await self._models.named(name)
                await self._budget.admit_request(purchase := self._purchase(model, request))
            except WakefulError as error:
                failures.append(f"The model {name} cannot be used: {cause_of(error, self._choices.secrets)}.")
                continue
            first = first or model
            try:
                reply = await self._caller.call(model, request, emit, is_last=name == names[-1])
            except TooLongError as error:
                model.told_window_tokens = error.window_tokens or model.told_window_tokens
                raise WindowError(
                    f"The request is too long for the model {name}: {cause_of(error, self._choices.secrets)}."
                ) from None
            except WakefulError as error:
                model.failed_at, model.last_error = time.monotonic(), cause_of(error, self._choices.secrets)
                failures.append(f"The model {name} failed: {model.last_error}.")
                remedy = remedy or (_ERRORS.get(error.kind) if isinstance(error, AttemptError) else None)
            else:
                if failures:
                    _log.warning("%s The model %s answered instead.", " ".join(failures), name)
                model.failed_at = model.last_error = None
                reply.window_tokens = self._usable_window(first)
                if problem := model.diagnosis.lack_of_tools:
                    reply.notice = f"The model {name} can only chat, because {problem}. {_WITHOUT_TOOLS}"
                return reply
            finally:
                self._budget.release(purchase)
        raise (remedy or WakefulError)(" ".join(failures) or NO_MODEL)

    async def window(self, role: Role) -> int:
        for name in self._choices.models_for(role):
            with suppress(WakefulError):
                model = await self._models.named(name)
                await self._models.await_window(model)
                return self._usable_window(model)
        return self._settings.window_tokens

    def _purchase(self, model: Model, request: ModelRequest) -> Purchase:
        """Only a guest's share needs its cost beforehand, which takes a pass over the whole request."""
        purchase = Purchase.of(model, request)
        if purchase.guest and self._budget.has_cap and model.cost_of:
            return replace(purchase, known_usd=model.cost_of(Usage(input_tokens_of(request))) or 0)
        return purchase

    def _usable_window(self, model: Model) -> int:
        self._models.ask_window(model)
        return min(model.window_tokens, self._settings.window_limit_tokens)

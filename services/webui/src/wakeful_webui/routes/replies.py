"""Lets a route reply with a struct from the bus: `Shown[X]` is an `X` to mypy, and a model of its fields to FastAPI.

So a field that is added to such a struct becomes public, unless it is left out here. The release tests notice that.
"""

import operator
from datetime import datetime
from functools import cache, reduce
from types import UnionType
from typing import Annotated, Any, TypeVar, get_args, get_origin

from msgspec import Struct, structs
from pydantic import BaseModel, ConfigDict, GetPydanticSchema, create_model

from wakeful_common import messages
from wakeful_sdk import Fact

_Struct = TypeVar("_Struct", bound=Struct)

_PUBLIC_NAMES: dict[type, str] = {  # where the OpenAPI description does not use the struct's own
    Fact: "Relation",
    messages.AgentView: "Agent",
    messages.Approval: "PendingApproval",
    messages.ApprovalList: "Approvals",
    messages.DaySpending: "Day",
    messages.HistoryEntry: "Entry",
    messages.ModelInfo: "ListedModel",
    messages.Origin: "Account",
    messages.PastCall: "Call",
    messages.PluginState: "Plugin",
    messages.Prices: "TokenPrices",
    messages.ProviderState: "Provider",
    messages.SchedulerView: "Scheduler",
    messages.Spending: "Usage",
    messages.TaskView: "Task",
}
_LEFT_OUT = {(messages.ModelInfo, "created"), (messages.Origin, "group"), (messages.Origin, "thread")}
_DESCRIPTIONS: dict[type, str] = {
    messages.Spending: "Summed over model requests and plugins' paid calls. `cost_usd` leaves out the unpriced ones."
}


@cache
def _model_of(struct: type[Struct]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        field.name: _public_type(field.type, is_time=field.name == "at" or field.name.endswith("_at"))
        for field in structs.fields(struct)
        if (struct, field.name) not in _LEFT_OUT
    }
    name, config = _PUBLIC_NAMES.get(struct, struct.__name__), ConfigDict(from_attributes=True)
    return create_model(name, __config__=config, __doc__=_DESCRIPTIONS.get(struct), **fields)


def _public_type(kind: Any, is_time: bool) -> Any:
    """Structs become models, however deep they are. A Unix time is shown in ISO 8601."""
    origin = get_origin(kind)
    if origin in (list, dict, UnionType):
        parts = tuple(_public_type(each, is_time) for each in get_args(kind))
        return reduce(operator.or_, parts) if origin is UnionType else origin[parts]
    if isinstance(kind, type) and issubclass(kind, Struct):
        return _model_of(kind)
    return datetime if is_time and kind is float else kind


Shown = Annotated[_Struct, GetPydanticSchema(lambda struct, handler: handler.generate_schema(_model_of(struct)))]

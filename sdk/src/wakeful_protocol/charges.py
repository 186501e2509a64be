"""A paid call that a plugin makes to an outside service."""

from typing import Annotated

from msgspec import Meta, Struct

_Label = Annotated[str, Meta(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*\Z")]


class Charge(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A paid call, for `plugin.check_spending` and `plugin.record_spending`.

    `name` is what is bought, such as the service's model. The owner sees it as `PLUGIN:NAME`, and can give it a price
    for one `unit`. The call then costs `quantity` times that price, unless you know its `cost_usd`.
    It needs no price if `url`, the service's address, is on the household's network, or if `has_key` is false.
    """

    name: _Label
    unit: _Label = "call"
    quantity: Annotated[float, Meta(ge=0, le=1e9)] = 1
    cost_usd: Annotated[float, Meta(ge=0, le=10_000)] | None = None
    url: Annotated[str, Meta(max_length=2000)] | None = None
    has_key: bool = True

"""The gateway's store, as backup and doctor need to know it."""

from wakeful_common.store.layout import Sealed, StoreLayout

CHOICES_TABLE = "choices"
GATEWAY_STORE = StoreLayout(
    "gateway",
    title="gateway",
    sqlite_name="gateway",
    redis_prefix="wakeful-gateway",
    sealed=(Sealed(CHOICES_TABLE, "the key and address of the provider {key}", "provider/", ("api_key", "base_url")),),
)

"""The kernel's store, as backup and doctor need to know it."""

from wakeful_common.store.layout import Sealed, StoreLayout

KERNEL_STORE = StoreLayout(
    "kernel",
    title="journal",
    sqlite_name="store",
    redis_prefix="wakeful",
    lease="kernel",
    sealed=(
        Sealed("plugin_configurations", "the setting {field} of the plugin {key}", section="secrets"),
        # A row's key is a digest under the encryption key. A restore keeps it, because placeholders hold it.
        Sealed("secrets", "credentials that were pasted into conversations", fields=("sealed",)),
        Sealed("backups", "the passphrase of the scheduled backups", key_prefix="passphrase", fields=("sealed",)),
    ),
    startup_tables=("plugins",),
)

"""The kernel's store, as backup and doctor need to know it."""

from wakeful_common.store.layout import Sealed, StoreLayout

CONFIGURATIONS_TABLE, EARLIER_SETTINGS_TABLE = "plugin_configurations", "plugin_earlier_settings"
_PLUGIN_SETTING = "the setting {field} of the plugin {key}"
KERNEL_STORE = StoreLayout(
    "kernel",
    title="journal",
    sqlite_name="store",
    redis_prefix="wakeful",
    lease="kernel",
    sealed=(
        Sealed(CONFIGURATIONS_TABLE, _PLUGIN_SETTING, section="secrets"),
        Sealed(EARLIER_SETTINGS_TABLE, _PLUGIN_SETTING, section="secrets", is_spare=True),
        # A row's key is a digest under the encryption key. A restore keeps it, because placeholders hold it.
        Sealed("secrets", "credentials that were pasted into conversations", fields=("sealed",)),
        Sealed("backups", "the passphrase of the scheduled backups", key_prefix="passphrase", fields=("sealed",)),
    ),
    startup_tables=("plugins",),
)

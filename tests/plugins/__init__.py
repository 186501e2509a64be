"""The bundled plugins, through the real kernel. A module names its plugins in `SETTINGS`, and shares one Wakeful."""

"""What a plugin raises to be understood, and what it gets when Wakeful cannot do as asked."""


class ToolError(Exception):
    """Raise this to say what went wrong, in these words and with no traceback in the log."""


class UndeliverableError(ToolError):
    """Raise this from an output channel if a message can never be sent. After any other error it is tried again."""


class NotConfiguredError(Exception):
    """Raise this as the plugin loads if it lacks something, such as a program. It then offers nothing, and says why.

    It is loaded again at each start, unless the words begin with "the setting".
    """


class KernelError(Exception):
    """Wakeful could not do what the plugin asked. A refusal is `PermissionError`, and a bad argument `ValueError`."""


class QueueFullError(KernelError):
    """An input was refused, because its sender has too many that wait. Other people's are still taken."""

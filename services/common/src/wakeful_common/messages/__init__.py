"""Everything that crosses the bus. Within a subject version, fields and endpoints are only ever added.

The journal stores some of these too, such as `Origin`, `MessageState` and `Delivery`, so their field names stay.
"""

# ruff: noqa: F403

from wakeful_common.bus import Empty as Empty
from wakeful_common.messages.approvals import *
from wakeful_common.messages.backups import *
from wakeful_common.messages.channels import *
from wakeful_common.messages.groups import *
from wakeful_common.messages.health import *
from wakeful_common.messages.inputs import *
from wakeful_common.messages.memory import *
from wakeful_common.messages.model import *
from wakeful_common.messages.people import *
from wakeful_common.messages.plugins import *
from wakeful_common.messages.providers import *
from wakeful_common.messages.residents import *
from wakeful_common.messages.spending import *
from wakeful_common.messages.topics import *
from wakeful_common.messages.views import *
from wakeful_common.messages.workspace import *
from wakeful_protocol.types import audience_of as audience_of

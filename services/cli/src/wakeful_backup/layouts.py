"""The key-value stores of all services."""

from wakeful_gateway.layout import GATEWAY_STORE
from wakeful_kernel.state.layout import KERNEL_STORE
from wakeful_memory.stores import MEMORY_STORE

LAYOUTS = (KERNEL_STORE, GATEWAY_STORE, MEMORY_STORE)

"""The tools, stage handlers and back ends that are on offer, whoever offers them."""

"""Reading what a provider sends back: a reply, or a refusal."""

"""The people: who they are, what they have approved, their secrets, and what is to be sent to them."""

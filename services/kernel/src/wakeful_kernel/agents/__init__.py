"""The main agent and its residents, and the tasks that they run."""

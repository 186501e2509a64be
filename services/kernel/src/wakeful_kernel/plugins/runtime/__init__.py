"""Running a plugin's process: its files, sandbox, pipes and restarts."""

"""Getting a reply from a role's models, through retries, diagnosis and fallback."""

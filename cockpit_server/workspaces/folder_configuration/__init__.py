"""Which of a repository's configuration the owner trusts."""

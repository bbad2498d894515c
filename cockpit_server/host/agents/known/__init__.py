"""What each known agent can do, as data. No module here imports an adapter."""

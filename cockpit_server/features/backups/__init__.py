"""A home as one archive. Making one needs no server, and does not disturb one."""

"""Discord: the `client`, and its two users. `crew_chat` puts a Crew in a channel, and `relay` posts Asks to one."""

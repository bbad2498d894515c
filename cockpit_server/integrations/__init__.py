"""Features that speak to another system: Discord, other machines, tmux and HerdR, and Chromium."""

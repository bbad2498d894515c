from tests.server.agents.subjects import Subject

SUBJECT = Subject(other_model=("gpt-5.5", "gpt-5.5"))

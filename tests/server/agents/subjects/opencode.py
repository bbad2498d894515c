from tests.server.agents.subjects import Subject

SUBJECT = Subject(
    other_model=("scripted/other", "other"),
    omits={
        "a_server_error_or_a_rate_limit_is_the_providers": "it tries again for minutes",
        "a_usage_limit_is_named_with_its_reset_time_if_known": "it tries again for minutes",
        "a_full_context_is_named": "it first compacts, and shows the summary as its own text",
    },
    harmless_variables=("OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"),
    is_slow=True,
)

"""All that a client may import. Names, fields and codes here only ever grow.

Calling
    `operation`, `operations`   what an operation is; all of them, a module for each family
    `rights`                    how an operation declares who may call it
    `launch_options`            how an agent is started, by a task, a Crew, an Autorun or a Fleet
    `events`                    the ordered event stream
    `errors`, `codes`           the one error type, and its codes
    `limits`                    how much a call may hold
    `home`                      where a server keeps its files and announces itself
    `client`, `answers`         the HTTP client; reading what a server of another version says
    `outage`, `liveness`        whether to wait for a server that is away; noticing one that does not answer
The same in every client
    `text`                      makes agents' text safe to show
    `cards`                     where an approval would act, and on which terms
    `attention`, `figures`      what needs a person, in which order; amounts as a person reads them
The rest are the views that operations return, a module for each noun, all on the base in `model`.
"""

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.protocol.operations.settings import GetSetting, ListSettings, ResetSetting, SetSetting, Setting
from cockpit_server.settings.definitions import Definition, find_definition, find_effective, find_settable
from cockpit_server.settings.file import Settings

handlers = Handlers[Settings]()


@handlers.operation
async def list_settings(settings: Settings, _: ListSettings, caller: Caller) -> list[Setting]:
    values = settings.read()
    unknown = [_unknown(key) for key in settings.faults() if key not in values]
    return [_view(settings, definition) for definition in (*unknown, *map(find_definition, values))]


@handlers.operation
async def get_setting(settings: Settings, get: GetSetting, caller: Caller) -> Setting:
    definition = find_effective(get.key, settings.agents())
    settings.value(definition.key)  # a script must not take the default for what was meant
    return _view(settings, definition)


@handlers.operation
async def set_setting(settings: Settings, change: SetSetting, caller: Caller) -> Setting:
    definition = find_settable(change.key, settings.agents())
    settings.write(definition, definition.parse(change.value))
    return _view(settings, definition)


@handlers.operation
async def reset_setting(settings: Settings, reset: ResetSetting, caller: Caller) -> Setting:
    is_unknown = any(key.lower() == reset.key.lower() and key not in settings.read() for key in settings.faults())
    definition = _unknown(reset.key) if is_unknown else find_definition(reset.key)
    settings.write(definition, None)
    return _view(settings, definition)


def _unknown(key: str) -> Definition:
    return Definition(key, None, "Resetting it removes it from the file.")


def _view(settings: Settings, definition: Definition) -> Setting:
    fault = settings.faults().get(definition.key)
    problem = fault.problem if fault else settings.problem_with(definition.key)
    return Setting(
        key=definition.key,
        value=settings.read().get(definition.key, definition.default),
        default=definition.default,
        description=f"{problem} {definition.description}" if problem else definition.description,
        choices=list(definition.choices),
        problem=problem,
    )

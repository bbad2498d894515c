"""discord.py's errors as ours."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import discord

from cockpit_server.integrations.discord.client.gateway import RefusedError
from cockpit_server.protocol.errors import CockpitError, Code

REQUEST_SECONDS = 60
_BY_STATUS = {403: Code.MISSING_PERMISSION, 404: Code.NOT_FOUND, 413: Code.FILE_TOO_LARGE, 429: Code.RATE_LIMITED}
_BY_NUMBER = {
    40005: Code.FILE_TOO_LARGE,
    50045: Code.FILE_TOO_LARGE,
    20016: Code.RATE_LIMITED,  # slow mode
    160002: Code.MISSING_PERMISSION,  # a reply needs Read Message History
    160005: Code.MISSING_PERMISSION,  # a locked thread
}


def token_invalid() -> RefusedError:
    return RefusedError(Code.TOKEN_INVALID, "Discord rejected the token. Enter one that Reset Token has just issued.")


def intent_disabled() -> RefusedError:
    message = "The Message Content Intent is off. Turn it on under Bot in Discord's Developer Portal."
    return RefusedError(Code.INTENT_DISABLED, message)


@asynccontextmanager
async def requesting() -> AsyncIterator[None]:
    """Put this around each request. It also limits the time, which the library does not."""
    try:
        async with asyncio.timeout(REQUEST_SECONDS):
            yield
    except discord.LoginFailure:
        raise token_invalid() from None
    except discord.RateLimited as error:
        message = f"Discord's rate limit was reached. Try again in {error.retry_after:.0f} s."
        raise CockpitError(Code.RATE_LIMITED, message, retryAfter=error.retry_after) from None
    except discord.HTTPException as error:
        if error.status == 401:
            raise token_invalid() from None
        code = _BY_NUMBER.get(error.code) or _BY_STATUS.get(error.status, Code.REQUEST_FAILED)
        raise CockpitError(code, f"Discord answered {error.status}: {' '.join(error.text.split())[:300]}") from None
    except TimeoutError:
        raise CockpitError(Code.REQUEST_FAILED, "Discord did not answer in time.") from None
    except (aiohttp.ClientError, OSError, discord.InvalidData) as error:
        # Only its kind: the text of such an error may quote the request's headers.
        raise CockpitError(Code.REQUEST_FAILED, f"Discord could not be reached ({type(error).__name__}).") from None
    except RuntimeError as error:
        if str(error) != "Session is closed":  # aiohttp has no type for it
            raise
        raise CockpitError(Code.NOT_CONNECTED, "The connection to Discord was closed meanwhile.") from None

"""A plan's TOML to its model, with errors that name the key."""

import io
import tomllib

from pydantic import ValidationError

from collectors import text
from collectors.parsers.plans.messages import describe
from collectors.parsers.plans.spelling import usual_spelling
from ledger.errors import InputError
from ledger.plan.plan import Plan


def parse(data: bytes) -> Plan:
    try:
        document = tomllib.loads("".join(text.decode(io.BytesIO(data))))
        plan = Plan.model_validate(usual_spelling(document))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except ValidationError as error:
        raise InputError(describe(error)) from None
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}") from None
    return plan

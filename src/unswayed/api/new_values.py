"""Values that no past case had need no other setting: the variables of `models/own.py` give them their codes."""

from typing import Any

from unswayed.api.setting import Setting


def widened(setting: Setting, table: Any) -> Setting:
    return setting

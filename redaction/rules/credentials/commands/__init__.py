"""Secrets in commands, whether they are written as one line or as a list of words."""

from redaction.rules.credentials.commands import lines, lists

RULES = (*lines.RULES, *lists.RULES)

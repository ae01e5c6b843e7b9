"""The built-in rules. Where two find the same value, the earlier one names it."""

from redaction.rules import sql_values, tables
from redaction.rules.credentials import (
    assignments,
    blocks,
    changes,
    commands,
    entries,
    kubernetes,
    languages,
    margins,
    markup,
    mentions,
    nested,
    private_keys,
    providers,
    strings,
    urls,
)
from redaction.rules.personal import cards, emails, fields, homes, ibans, ips, national_ids, phones

RULES = (
    *private_keys.RULES,
    *providers.RULES,
    *urls.RULES,
    *assignments.RULES,
    *blocks.RULES,
    *nested.RULES,
    *strings.RULES,
    *markup.RULES,
    *commands.RULES,
    *kubernetes.RULES,
    *mentions.RULES,
    *languages.RULES,
    *entries.RULES,
    *changes.RULES,
    *sql_values.RULES,
    *margins.RULES,
    *emails.RULES,
    *ibans.RULES,
    *cards.RULES,
    *national_ids.RULES,
    *ips.RULES,
    *fields.RULES,
    *phones.RULES,
    *homes.RULES,
    *tables.RULES,
)

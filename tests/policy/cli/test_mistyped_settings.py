"""A setting of the wrong type is named, and told in the words of TOML."""

import pytest

from policy import SettingsError
from policy.settings.folder import load_settings

SOUND = '[mcp.servers.git]\ncommand = ["git"]\nenv = { A = "1" }\n[mcp.servers.files]\n'
MISTAKES = {
    "ledger.timeout = 2": "ledger.timeout: must be text in quotes, not a whole number",
    'redaction.kinds = "email"': "redaction.kinds: must be a list in [ ], not text in quotes",
    f"{SOUND}command = [1]": "mcp.servers.files.command[0]: must be text in quotes",
    f'{SOUND}comand = ["a"]': "mcp.servers.files: unknown key `comand`",
    f'{SOUND}env = {{ A = "1", PORT = 80 }}': "mcp.servers.files.env.PORT: must be text in quotes",
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.items())
def test_the_message_names_the_setting_and_its_form(tmp_path, text, message):
    (tmp_path / "deedbook.toml").write_text(text)
    with pytest.raises(SettingsError) as raised:
        load_settings(tmp_path)
    assert message in str(raised.value)

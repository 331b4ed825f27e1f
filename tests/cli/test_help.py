"""Every command's help is plain text, including those of the groups that are imported late."""

import pytest

from sayso.cli.administration import GROUPS


@pytest.mark.parametrize("group", GROUPS)
def test_a_groups_commands_have_the_same_plain_help_as_the_others(command, group):
    first = command(group, "--help").stdout.partition("Commands:")[2].split()[0]
    shown = command(group, first, "--help").stdout
    assert shown.startswith("Usage: ") and "\nOptions:\n" in shown

import subprocess
import sys

import pytest
import structlog
from click.testing import CliRunner

from federation.cli import MODULES, main
from federation.cli.connection import with_hub


@pytest.mark.parametrize("name", MODULES)
def test_each_listed_command_explains_itself(name):
    result = CliRunner().invoke(main, [name, "--help"])
    assert result.exit_code == 0
    assert result.output.startswith(f"Usage: federation {name} ")


def test_the_list_of_commands_imports_none():
    program = (
        "import sys; from federation.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert set(MODULES) <= set(words)
    assert not {"aiohttp", "pydantic"} & set(words)


def test_logs_stay_out_of_a_command_s_result(capsys):
    async def work(_):
        structlog.get_logger().warning("watch failed")
        structlog.get_logger().warning("invalid object")

    structlog.reset_defaults()
    with_hub(work, None, None)
    structlog.reset_defaults()
    assert capsys.readouterr() == ("", "Warning: {'event': 'invalid object'}\n")

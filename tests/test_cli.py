import subprocess
import sys

import pytest
import structlog
from click.testing import CliRunner

from federation.cli import MODULES, main
from federation.cli.connection import with_hub
from federation.cli.tables import _share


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


def test_a_share_is_counted_under_its_components_own_names():
    assert _share({"share": {"ps": 1, "worker": 2, "gpus": 2}}) == "1 ps, 2 workers, 2 gpus"
    assert [_share({"share": {"pods": count}}) for count in (1, 2)] == ["1 pod", "2 pods"]

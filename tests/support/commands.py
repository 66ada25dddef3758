"""Commands run inside the test process."""

from click.testing import CliRunner

from portal.cli import main


def run(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def refusal(*arguments, **options):
    result = run(*arguments, **options)
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr

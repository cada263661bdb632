import signal
from pathlib import Path

import click

from borewise import options


@click.command()
@options.project_dir
@options.site_file
@click.option("--port", type=click.IntRange(1, 65535), default=8501, show_default=True)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Beyond loopback, BOREWISE_DASHBOARD_PASSWORD must be set.",
)
def dashboard(folder: Path, site_file: Path | None, port: int, host: str) -> None:
    """Serve the crew's pages."""
    from dashboard.server import address, start

    if site_file:
        from storage.site_file import load_site

        load_site(site_file)  # So that its mistakes show here, and not only in the browser.
    with start(folder, port, host, site_file) as server:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: server.terminate())
        click.echo(f"The dashboard is at {address(port, host)}. Stop it with Ctrl+C.")
        if server.wait() > 0:
            raise click.ClickException("The dashboard's server failed; its messages are above.")

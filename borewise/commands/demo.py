from pathlib import Path

import click

from borewise import options


@click.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="borewise-demo",
    show_default=True,
    help="A new or empty folder, or that of an earlier demo, which is replaced.",
)
@options.broker
@click.option("--port", type=click.IntRange(1, 65535), default=8501, show_default=True)
@click.option("--headless", is_flag=True, help="No dashboard. End with a summary.")
def demo(folder: Path, broker: str | None, port: int, headless: bool) -> None:
    """Simulated drives through everything: cycles, training, advice and the dashboard."""
    from contextlib import ExitStack

    from borewise.demo.folder import prepare
    from dashboard import server

    prepare(folder)
    with ExitStack() as stack:
        if not headless:
            # First, so that it loads while the simulator does.
            dashboard = server.start(folder, port)
            stack.callback(dashboard.wait)
            stack.callback(dashboard.terminate)
            click.echo(f"Dashboard: {server.address(port, '127.0.0.1')}   Ctrl-C stops the demo.")
        from borewise.demo.show import show

        show(folder, broker, headless)

"""The operator's screen."""

from dashboard.cab.moment import TABLES, read_moment
from dashboard.cab.screen import live_screen, show
from dashboard.view import View
from dashboard.widgets import panel


@panel(every_s=1)
def draw(view: View) -> None:
    # Health first: the moment read after it is then at least as new as its last row.
    health = view.health()
    screen = live_screen(view, health, view.read(TABLES, read_moment))
    show(screen, "cab", view.say("This screen is frozen: the dashboard does not answer."))

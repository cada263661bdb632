"""The frame around every page: navigation, machine, language, and the state of the feed."""

import importlib
import threading
from functools import cache, partial
from pathlib import Path
from types import ModuleType

import streamlit as st

from dashboard.markup import render
from dashboard.states import describe
from dashboard.view import View
from dashboard.widgets import notice, panel, problems_shown, wait_until
from storage.project import Project
from tunneling.labels.language import LANGUAGES, Language
from tunneling.site import Machine, Site

#: Each is a module of ``dashboard.pages`` with a ``draw(view)``, and the path of its address.
PAGES = {
    "cab": "Cab",
    "axis": "Axis",
    "ground": "Ground",
    "cycles": "Cycles and loads",
    "progress": "Progress",
    "reports": "Reports",
    "health": "Models and health",
}
#: Libraries with circular imports break when two threads load them at once.
_IMPORTING = threading.Lock()


def draw(folder: Path, site_file: Path | None) -> None:
    st.set_page_config("Borewise", layout="wide")
    st.html(f"<style>{render('pages.css')}</style>")
    corner = st.container(key="corner", horizontal=True, vertical_alignment="center")
    machine_place = corner.container(width="content")
    code = corner.segmented_control(
        "Language 语言",
        LANGUAGES,
        default="zh" if (st.context.locale or "").startswith("zh") else "en",
        required=True,
        format_func=LANGUAGES.__getitem__,
        key="language",
        bind="query-params",
        label_visibility="collapsed",
    )
    say, project = Language(str(code)), Project(folder)

    def page(name: str) -> None:
        if view:
            _draw_page(view, name)
        else:
            _first_steps(say)
            wait_until(lambda: _site(project, site_file))

    pages = [
        st.Page(partial(page, name), title=say(title), url_path=name)
        for name, title in PAGES.items()
    ]
    current = st.navigation(pages, position="top")
    with problems_shown():
        site = _site(project, site_file)
        # Streamlit forgets a page's widgets when the page is left, so this one stands outside.
        with machine_place:
            view = site and View(project, site, _choose_machine(site, say), say)
        current.run()
    _load_other_pages()


def _choose_machine(site: Site, say: Language) -> Machine:
    name = next(iter(site.machines))
    if len(site.machines) > 1:
        name = st.selectbox(
            say("Machine"),
            list(site.machines),
            key="machine",
            bind="query-params",
            label_visibility="collapsed",
            width=170,
        )
    return site.machines[name]


@cache
def _page_module(name: str) -> ModuleType:
    with _IMPORTING:
        return importlib.import_module(f"dashboard.pages.{name}")


@cache
def _load_other_pages() -> None:
    """Once, after the first page is drawn, so that no later one waits for its libraries."""

    def load() -> None:
        for name in PAGES:
            _page_module(name)
        with _IMPORTING:
            importlib.import_module("pandas")  # Streamlit loads it for its first table.

    threading.Thread(target=load, daemon=True).start()


def _site(project: Project, site_file: Path | None) -> Site | None:
    known = site_file or (project.folder / "site.json").exists() or Path("site.toml").exists()
    return project.site(site_file) if known else None


def _draw_page(view: View, name: str) -> None:
    def has_rows() -> bool:
        return view.machine.name in view.project.archive.spans("samples")

    has_data = has_rows()
    if name != "cab" or not has_data:
        _status(view)
    if has_data or name == "health":
        _page_module(name).draw(view)
        return
    text = (
        "No rows of this machine have arrived yet. Import a log with `borewise run LOG`, or start "
        "`borewise worker` on the live feed. This page fills by itself."
    )
    notice(view.say(text))
    wait_until(has_rows)


@panel(every_s=2)
def _status(view: View) -> None:
    health = view.health()
    st.html(render("status.html", view=view, health=health, state=describe(health, view.say)))


def _first_steps(say: Language) -> None:
    st.header(say("This project has no data yet"))
    st.write(say("To look around with simulated machines:"))
    st.code("borewise demo", language=None)
    st.write(say("To see your own log, draft a site file, check it, and import the log:"))
    st.code("borewise init LOG --out site.toml\nborewise run LOG --site site.toml", language=None)
    st.write(
        say("Give each command the same `--dir` as this dashboard. This page fills by itself.")
    )

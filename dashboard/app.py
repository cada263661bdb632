"""The frame around every page."""

from pathlib import Path

import streamlit as st


def draw(folder: Path, site_file: Path | None) -> None:
    st.title("Borewise")

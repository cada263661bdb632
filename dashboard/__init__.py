"""The crew's Streamlit pages."""

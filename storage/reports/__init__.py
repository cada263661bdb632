"""What the dashboard and `borewise report` both need: totals, series, plots and files."""

"""The field's logic, free of I/O."""

"""The policies' variables, and the step that updates them."""

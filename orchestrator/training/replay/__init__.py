"""Recording one epoch, and repeating it without the model's Python. docs/architecture.md says when that is right."""

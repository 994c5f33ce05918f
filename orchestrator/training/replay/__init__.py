"""Recording one epoch, and repeating it without the model's Python."""

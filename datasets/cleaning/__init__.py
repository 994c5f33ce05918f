"""From what a reader found to a Graph: labels, leaks and checks of features, whatever the format."""

"""The handles that users hold: pools, plugins, interpreters, instances and teams."""

"""The public functions, a module each. They check options and join the subjects below."""

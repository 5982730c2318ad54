"""The program as the passes see it: statements, names, and what the watched run showed."""

"""The commands of `marl-teach`. Each module has `add_arguments(parser)` and `run(args)`."""

"""Makes `python -m marl_teach` the same as `marl-teach`."""

from marl_teach.cli import main

if __name__ == "__main__":
    raise SystemExit(main())

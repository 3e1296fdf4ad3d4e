"""`python -m extender`, the same as `gangsat`."""

from extender.cli import main

if __name__ == "__main__":
    main()

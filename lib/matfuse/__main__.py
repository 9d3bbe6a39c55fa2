"""`python -m matfuse` is the `matfuse` command."""

from matfuse.cli.app import main

if __name__ == "__main__":
    main()

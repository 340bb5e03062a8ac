"""`python -m dynamatch`."""

from dynamatch.cli import main

if __name__ == "__main__":
    main(prog_name="dynamatch")

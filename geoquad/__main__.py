"""`python -m geoquad`."""

from geoquad.cli import main

if __name__ == "__main__":
    main()

"""`python -m biasbound` is the `biasbound` command."""

from biasbound.cli.main import main

if __name__ == "__main__":
    main()

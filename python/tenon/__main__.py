"""`python -m tenon` is the command."""

from tenon.command import main

main()

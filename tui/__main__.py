"""The `teamrace` command, for when only the interpreter's path is known."""

from teamrace.tui.cli.main import main

if __name__ == "__main__":
    main()

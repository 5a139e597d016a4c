"""The `unter` command: one module a subcommand, each with `main(argv)`."""

"""One module for each group of commands. They import the science late, so that `--help` is quick."""

"""The command line, reports and web pages."""
